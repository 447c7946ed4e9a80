"""Ways to run the bridge on the practice oven: period by period, or as a program on the clock."""

import contextlib
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import yaml

import wary
from bridge.counterparts import PATIENCE, PRACTICE, Broker, until
from wary.bridge import plan
from wary.bridge.loop import Loop

Oven, Plc = PRACTICE["Oven"], PRACTICE["Plc"]
RATE = 400
CONFIG = wary.Config(
    [wary.Signal("kelvin", scale=5, target=450)],
    [wary.Signal("watts", min=0, max=2000, scale=200, max_rate=RATE)],
    mode="watch",
)


def on(*protocols):
    """Gives a test the `plc` of each protocol; by default, of all."""
    every = "mqtt", "modbus-tcp", "modbus-rtu", "opcua"
    return pytest.mark.parametrize("plc", protocols or every, indirect=True)


def settings(server, plc, period, **watts):
    """A file with every kind of tag."""
    tags = plc.tags()
    return {
        "server": server.address,
        "session": "oven",
        "period_seconds": period,
        **{key: tags[key] for key in ("source", "auto", "heartbeat", "status")},
        "signals": {
            "kelvin": tags["kelvin"] | {"setpoint": tags["setpoint"]},
            "watts": tags["watts"] | {key: tags[key] for key in ("applied", "dither")} | watts,
        },
    }


def train(client):
    """Makes a session that is ready to control."""
    oven, watts = Oven(), np.repeat(np.random.default_rng(1).uniform(800, 1200, 40), 15)
    client.create_session(CONFIG, "oven")
    client.train("oven", [450, *map(oven.heat, watts)], watts)
    client.update_session("oven", mode="control")


def save(folder, file):
    path = folder / "bridge.yaml"
    path.write_text(file if isinstance(file, str) else yaml.safe_dump(file, sort_keys=False))
    return path


def command(path, *flags):
    return [sys.executable, "-m", "wary.bridge", path, *flags]


def run(folder, file, *flags):
    """Returns the exit code, and all that it printed."""
    result = subprocess.run(
        command(save(folder, file), *flags),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert "Traceback" not in result.stdout, result.stdout
    return result.returncode, result.stdout


@contextlib.contextmanager
def running(folder, file):
    with subprocess.Popen(command(save(folder, file))) as bridge:
        try:
            yield bridge
        finally:
            bridge.kill()


@contextlib.contextmanager
def linked(folder, file):
    """Yields the plan of the file's one loop, with its link started."""
    [loop] = plan.load(save(folder, file))
    loop.link.start()
    try:
        loop.link.await_first_attempt()
        yield loop
    finally:
        loop.link.close()


class Lockstep:
    """The oven waits for each of the bridge's periods, so no result depends on a clock."""

    def __init__(self, loop_plan, plc):
        until(lambda: not loop_plan.link.down)
        self.loop, self.plc = Loop(loop_plan), plc
        self.oven, self.program = Oven(), Plc()
        self.reading = 450.0
        self.manual = None  # The operator's power.
        self.errors = []

    def period(self, lost=0, **shown):
        """Returns what the bridge wrote, by name."""
        plc, program = self.plc, self.program
        values = {"kelvin": self.reading, "applied": program.watts, "setpoint": program.setpoint}
        plc.show(**values | {"auto": int(self.manual is None)} | shown)
        start = len(plc.writes)
        self.status = self.loop.run_period(len(self.errors), lost)
        until(lambda: plc.written("status", start)) if isinstance(plc, Broker) else plc.tell()
        program.scan(self.reading, plc.inputs)
        if self.manual is not None:
            program.watts = self.manual
        self.reading = self.oven.heat(program.watts)
        self.errors.append(abs(self.oven.kelvin - program.setpoint))
        return {name: value for _, name, value in plc.writes[start:]}

    def periods(self, count, **shown):
        return [self.period(**shown) for _ in range(count)]


class Live:
    """The oven steps by the clock, on a thread."""

    def __init__(self, plc, period):
        self.oven, self.program = Oven(), Plc()
        self.history = []  # Of (time, watts, error).
        self.connected = True
        self.sensor_works = True
        self.lock = threading.Lock()  # Held during a step.
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(plc, period), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._ended.set()
        self._thread.join()

    def steps(self, count):
        start = len(self.history)
        for step in range(start, start + count):
            until(lambda step=step: len(self.history) > step)
        return self.history[start : start + count]

    def _run(self, plc, period):
        reading, due, program = 450.0, time.monotonic(), self.program
        while not self._ended.wait((due := due + period) - time.monotonic()):
            with self.lock:
                reading = self.oven.heat(program.scan(reading, plc.inputs))
                error = abs(self.oven.kelvin - program.setpoint)
                self.history.append((time.monotonic(), program.watts, error))
                if self.connected:
                    kelvin = reading if self.sensor_works else None
                    plc.show(kelvin=kelvin, applied=program.watts, setpoint=program.setpoint)


def error_over_grpc(client, heat, watched, steps):
    """The mean error on the way to 470 K, for a program of its own that calls the server.

    Before that, the session watches the given powers. `heat` returns the reading and the truth.
    """
    client.create_session(CONFIG, "direct")
    reading, applied, errors = 450.0, 1000.0, []
    with client.attach("direct", deadline=PATIENCE) as loop:
        for watts in watched:
            assert not loop.step(reading, applied_action=applied).error
            (reading, _), applied = heat(watts), watts
        client.update_session("direct", mode="control")
        for _ in range(steps):
            [applied] = loop.step(reading, applied_action=applied, setpoint=470).reply.action
            reading, kelvin = heat(applied)
            errors.append(abs(kelvin - 470))
    return sum(errors) / steps


def practice_heat():
    oven = Oven()
    return lambda watts: (oven.heat(watts), oven.kelvin)
