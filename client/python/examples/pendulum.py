"""Swings up Gymnasium's Pendulum-v1. The weights are those of the environment's own reward."""

import gymnasium
import trial

from wary import Signal
from wary.gym import Plant

plant = Plant(
    gymnasium.make("Pendulum-v1"),
    angles=[(0, 1)],
    states=[Signal("angle", weight=1), Signal("angular_velocity", weight=0.1)],
    actions=[Signal("torque", weight=0.001)],
)
trial.run(plant, steps=600)
