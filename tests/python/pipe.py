"""A plant that is known only by one noisy, late reading, and ways to run the command on it."""

import json
import math
import re
import subprocess
import urllib.request
from collections import deque

import numpy as np
from conftest import BIN

from wary import Config, Signal

CONFIG = Config(
    [Signal("level", scale=1, target=50)],
    [Signal("valve", min=0, max=100, scale=5)],
    period_seconds=2,
)


class Pipe:
    """A lag of 15 steps and a gain of 1.5, behind 8 steps of dead time."""

    def __init__(self):
        self.level, self.load = 50.0, 0.0
        self._pipe = deque([40.0] * 8)
        self._random = np.random.default_rng(1)

    def read(self):
        return self.level + self._random.normal(0, 0.05)

    def apply(self, action):
        self._pipe.append(float(np.ravel(action)[0]))
        steady = 50 + 1.5 * (self._pipe.popleft() + self.load - 40)
        self.level += (1 - math.exp(-1 / 15)) * (steady - self.level)

    def drive(self, loop, steps, **options):
        replies = []
        for _ in range(steps):
            replies.append(loop.step(self.read(), **options).reply)
            self.apply(replies[-1].action)
        return replies


def learned(client, config=CONFIG):
    """A plant at rest at 50, and the loop of its session "pipe"."""
    client.create_session(config, "pipe")
    pipe, loop = Pipe(), client.attach("pipe", deadline=60)
    for setpoint in (50, 55, 47, 53, 50, 56, 50, 50):
        pipe.drive(loop, 150, setpoint=setpoint)
    return pipe, loop


def incumbent(steps, dither):
    """The readings and the actions of a sluggish PI, with its dither held for 20 steps."""
    pipe, integral, signs = Pipe(), 40.0, np.random.default_rng(2).choice([-1, 1], steps)
    for step in range(steps):
        level = pipe.read()
        integral += 0.01 * (50 - level)
        valve = integral + 0.2 * (50 - level) + dither * signs[step // 20]
        pipe.apply(valve)
        yield level, valve


def command(server, *words):
    words = [BIN / "wary", *words, f"--server={server.address}"]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def embedded(page, name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page.read_text())[1])


def refusal(server, *words):
    """The exit code and the message of a command that must fail."""
    words = [BIN / "wary", *words, f"--server={server.address}"]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode != 0, result.stdout
    return result.returncode, result.stderr


def scrape(log):
    """The metrics of the server that wrote this log."""
    address = re.search(r'metrics_listening address="(.*?)"', log)[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(f"http://{address}/metrics").read().decode()
