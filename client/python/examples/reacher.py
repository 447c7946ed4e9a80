"""Brings the fingertip of MuJoCo's two-link Reacher to a goal, with no inverse kinematics.

Only the fingertip's offset from the goal costs, so the session must learn how the joints move it.
The environment's observations are unbounded, so the ranges are given here.
"""

import statistics

import gymnasium
import trial

from wary import Signal
from wary.gym import Plant

plant = Plant(
    gymnasium.make("Reacher-v5"),
    angles=[(0, 2), (1, 3)],
    states=[
        Signal("shoulder", weight=0),
        Signal("elbow", weight=0),
        Signal("goal_x", min=-0.2, max=0.2, weight=0),
        Signal("goal_y", min=-0.2, max=0.2, weight=0),
        Signal("shoulder_speed", min=-40, max=40, weight=0),
        Signal("elbow_speed", min=-40, max=40, weight=0),
        Signal("offset_x", min=-0.41, max=0.41, weight=5),  # The arm is 0.21 m long.
        Signal("offset_y", min=-0.41, max=0.41, weight=5),
    ],
    actions=[
        Signal("shoulder_torque", weight=1, target=0),
        Signal("elbow_torque", weight=1, target=0),
    ],
)
trial.run(plant, steps=2500, average=statistics.median)
