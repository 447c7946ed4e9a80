"""Learns to hold an unstable plant whose actuator is noisy. The best gain is -0.654."""

import numpy as np

import wary

client = wary.Client()
config = wary.Config(
    states=[wary.Signal("x", scale=0.1, weight=1)],
    actions=[wary.Signal("u", scale=0.1, weight=0.1)],
)
session_id = client.create_session(config).session_id
loop = client.attach(session_id)
x, normal = 0.0, np.random.default_rng(1).normal
for _ in range(2000):
    u = loop.step(x).action
    x = normal(1.1, 0.3) * x + normal(1, 0.8) * u + normal(0, 0.1)  # Your plant goes here.
gain = client.get_session(session_id).report.gain
print(gain)
