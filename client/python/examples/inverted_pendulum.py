"""Balances MuJoCo's InvertedPendulum, whose episode ends when the pole passes 0.2 rad.

The reward only counts steps survived, so the cost comes from how far each state may stray.
"""

import gymnasium
import trial

from wary import Signal
from wary.gym import Plant

plant = Plant(
    gymnasium.make("InvertedPendulum-v5"),
    states=[
        Signal("position", scale=1),  # The rail ends at 1 m.
        Signal("angle", scale=0.2),
        Signal("velocity"),
        Signal("angular_velocity"),
    ],
    actions=[Signal("force")],
)
trial.run(plant, steps=2000)
