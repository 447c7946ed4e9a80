"""Rocks Gymnasium's MountainCarContinuous-v0 up a hill that its engine cannot climb directly.

The episode ends at the flag, which stands at 0.45. Any speed will do, and the weight on the force
is that of the environment's own reward.
"""

import gymnasium
import trial

from wary import Signal
from wary.gym import Plant

plant = Plant(
    gymnasium.make("MountainCarContinuous-v0"),
    states=[Signal("position", target=0.45), Signal("velocity", weight=0)],
    actions=[Signal("force", weight=0.1, target=0)],
)
trial.run(plant, steps=5000)
