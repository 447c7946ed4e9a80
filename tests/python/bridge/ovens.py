"""Ovens that all send a reading every 0.1 s: ovens.py PORT COUNT SECONDS.

Once each has had an action, it goes on for that long, and prints each one's times of action.
"""

import math
import runpy
import sys
import time
from pathlib import Path

practice = runpy.run_path(str(Path(__file__).parents[3] / "docs/examples/oven_plc.py"))
port, count, seconds = map(int, sys.argv[1:])
ovens = [practice["Oven"](seed) for seed in range(count)]
watts, times = [1000.0] * count, [[] for _ in ovens]


def take(message):
    i = int(message.topic.removeprefix("watts/"))
    watts[i] = float(message.payload)
    times[i].append(time.monotonic())


client = practice["connect"](port, "watts/+", take)
due, start = time.monotonic(), math.inf
while due < start + seconds:
    time.sleep(max(0, (due := due + 0.1) - time.monotonic()))
    for i, oven in enumerate(ovens):
        client.publish(f"kelvin/{i}", oven.heat(watts[i]))
    if all(times):
        start = min(start, due)
for each in times:
    print(*(moment for moment in each if moment >= start))
