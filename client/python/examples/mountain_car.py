"""Rocks Gymnasium's MountainCarContinuous-v0 up a hill that its engine cannot climb directly.

The episode ends past the flag at 0.45, so the target lies beyond it: given 0.45 itself, the car
would climb and then hold that position without ever crossing it.
"""

import gymnasium
import trial

from wary import Signal
from wary.gym import Plant

plant = Plant(
    gymnasium.make("MountainCarContinuous-v0"),
    states=[Signal("position", target=0.5), Signal("velocity")],
    actions=[Signal("force")],
)
trial.run(plant, steps=5000)
