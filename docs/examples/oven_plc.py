"""A plant to practise on: an oven with one slow sensor, and its PLC, on an MQTT broker.

    python3 oven_plc.py PORT PERIOD_SECONDS

Each period it publishes oven/applied and oven/kelvin, and takes oven/watts, oven/heartbeat and
oven/dither from the bridge.
"""

import itertools
import random
import sys
import time
from collections.abc import Callable, Mapping
from socket import IPPROTO_TCP, TCP_NODELAY

from paho.mqtt import client as paho

WATCHDOG_SCANS = 5


class Oven:
    def __init__(self, seed: int = 1) -> None:
        self.kelvin = self._sensor = 450.0
        self._random = random.Random(seed)

    def heat(self, watts: float) -> float:
        """Takes one step, and returns the reading."""
        self.kelvin += 0.003 * watts - 0.02 * (self.kelvin - 300) + self._random.gauss(0, 0.05)
        self._sensor += 0.2 * (self.kelvin - self._sensor)
        return self._sensor + self._random.gauss(0, 0.1)


class Plc:
    """What a real PLC needs for Wary is all in scan()."""

    def __init__(self) -> None:
        self.setpoint = 450.0
        self.watts = self._integral = 1000.0
        self._heartbeat: float | None = None
        self._quiet_scans = WATCHDOG_SCANS

    def scan(self, kelvin: float, bridge: Mapping[str, float]) -> float:
        """Returns the heater's power."""
        heartbeat = bridge.get("heartbeat")
        self._quiet_scans = self._quiet_scans + 1 if heartbeat == self._heartbeat else 0
        self._heartbeat = heartbeat
        error = self.setpoint - kelvin
        if self._quiet_scans < WATCHDOG_SCANS and "watts" in bridge:
            watts = bridge["watts"]
            self._integral = watts - 10 * error  # The PI tracks, to take over without a bump.
        else:
            self._integral = min(max(self._integral + 0.2 * error, 0), 2000)
            watts = self._integral + 10 * error + bridge.get("dither", 0)
        self.watts = min(max(watts, 0), 2000)
        return self.watts


def connect(port: int, topic: str, on_message: Callable[[paho.MQTTMessage], None]) -> paho.Client:
    versions = getattr(paho, "CallbackAPIVersion", None)  # Only paho 2 has it.
    client = paho.Client(versions.VERSION2) if versions else paho.Client()
    client.on_connect = lambda *_: client.subscribe(topic)
    client.on_message = lambda _client, _data, message: on_message(message)
    client.on_socket_open = lambda _client, _data, end: end.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
    client.reconnect_delay_set(0.1, 0.1)
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    return client


def main(port: int, period: float) -> None:
    tags: dict[str, float] = {}
    client = connect(port, "oven/+", lambda m: tags.update({m.topic[5:]: float(m.payload)}))
    oven, plc, start = Oven(), Plc(), time.monotonic()
    kelvin = oven.kelvin
    for step in itertools.count(1):
        time.sleep(max(0, start + step * period - time.monotonic()))
        kelvin = oven.heat(plc.scan(kelvin, tags))
        client.publish("oven/applied", plc.watts)
        client.publish("oven/kelvin", kelvin)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
