"""Asks MuJoCo's HalfCheetah to run forward. Standing still returns about 0.

RBF networks take 16 states and the environment has 17, so the front foot's speed is left out.
The reward is the speed less 0.1 per squared torque, and the cost has the same slopes at rest.
"""

import gymnasium
import numpy as np
import trial

from wary import Signal
from wary.gym import Plant

JOINTS = ["back_thigh", "back_shin", "back_foot", "front_thigh", "front_shin", "front_foot"]
SPEED = 5  # m/s

env = gymnasium.wrappers.TransformObservation(
    gymnasium.make("HalfCheetah-v5"),
    lambda observation: observation[:16],
    gymnasium.spaces.Box(-np.inf, np.inf, (16,), np.float64),
)
plant = Plant(
    env,
    states=[
        Signal("height", min=-0.7, max=0.7, weight=0),
        Signal("pitch", min=-np.pi, max=np.pi, periodic=True, weight=1),  # Keeps it off its back.
        *(Signal(joint, min=-1.4, max=1.4, weight=0) for joint in JOINTS),
        Signal("speed", min=-4, max=10, target=SPEED, weight=1 / (2 * SPEED)),
        Signal("climb", min=-5, max=5, weight=0),
        Signal("pitch_speed", min=-10, max=10, weight=0),
        *(Signal(f"{joint}_speed", min=-30, max=30, weight=0) for joint in JOINTS[:-1]),
    ],
    actions=[Signal(f"{joint}_torque", weight=0.1, target=0) for joint in JOINTS],
)
trial.run(plant, steps=10_000)
