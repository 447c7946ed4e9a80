"""The plant's side of each protocol, on other implementations than the bridge's, on loopback.

Each has the same tags by name: show() sets them, and `writes` lists what the bridge has written.
"""

import json
import os
import queue
import runpy
import struct
import subprocess
import threading
import time
import tty
from pathlib import Path

from conftest import ROOT, free_port

HERE = Path(__file__).parent
PRACTICE = runpy.run_path(str(ROOT / "docs/examples/oven_plc.py"))
PATIENCE = 60  # Seconds for anything that is bound to happen.


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end, "it did not happen"
        time.sleep(0.002)
    return result


class Counterpart:
    def __init__(self):
        self.writes = []  # Of (time, name, value).
        self.inputs = {}  # The latest of each.
        self.shown = {"kelvin": 450, "applied": 1000, "setpoint": 450, "auto": 1, "room": None}

    def written(self, name, since=0):
        return [value for _, tag, value in self.writes[since:] if tag == name]

    def kill(self):
        self.process.kill()
        self.process.wait()

    close = kill

    def _note(self, name, value):
        self.inputs[name] = value
        self.writes.append((time.monotonic(), name, value))


class Broker(Counterpart):
    """Debian's mosquitto, and a client that plays the plant."""

    def __init__(self, folder, settings=""):
        super().__init__()
        self.port = free_port()
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user {os.environ.get('USER', 'root')}\nset_tcp_nodelay true\nlog_type error\n"
            f"per_listener_settings true\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n"
            + settings
        )
        self._echoes = queue.SimpleQueue()
        self.client = PRACTICE["connect"](self.port, "#", self._on_message)
        self.start()

    def start(self):
        self.process = subprocess.Popen(["/usr/sbin/mosquitto", "-c", self._config])
        until(lambda: self.sync(0.05))

    def close(self):
        self.client.disconnect()
        self.kill()

    def tags(self):
        return {
            "source": f"mqtt://127.0.0.1:{self.port}",
            "kelvin": {"address": "oven/kelvin"},
            "watts": {"address": "oven/watts"},
            **{n: f"oven/{n}" for n in ("applied", "setpoint", "auto", "heartbeat", "status")},
            "dither": {"address": "oven/dither"},
            "room": "oven/room",
        }

    def show(self, **values):
        """The readings go last, because they are what the bridge waits for."""
        self.shown |= values
        for name in "auto", "setpoint", "applied", "kelvin", "room":
            if self.shown[name] is not None:
                self.client.publish(f"oven/{name}", self.shown[name])

    def sync(self, seconds=PATIENCE):
        """Returns whether the broker has passed on all that was published here."""
        mark = os.urandom(8)
        self.client.publish("sync", mark)
        try:
            while self._echoes.get(timeout=seconds) != mark:
                pass
        except queue.Empty:
            return False
        return True

    def _on_message(self, message):
        name = message.topic.removeprefix("oven/")
        if name == "sync":
            self._echoes.put(message.payload)
        elif name not in self.shown and not name.startswith("in/"):
            self._note(name, json.loads(message.payload))


class Program(Counterpart):
    """A server that is told its values on standard input, and prints what is written."""

    def launch(self, command, **options):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, **options)
        self._echoes = queue.SimpleQueue()
        self._speaking = threading.Lock()
        threading.Thread(
            target=self._listen, args=(self.process, self._echoes), daemon=True
        ).start()
        self.show()
        self.tell()

    def tell(self, *lines):
        with self._speaking:
            print(*lines, "", sep="\n", file=self.process.stdin, flush=True)
            assert self._echoes.get(timeout=PATIENCE), "the counterpart has ended"

    def kill(self):
        with self._speaking:
            super().kill()
            self.process.stdin.close()

    close = kill

    def _listen(self, process, echoes):
        with process.stdout:
            for line in process.stdout:
                self._hear(*line.split()) if line.strip() else echoes.put(True)
        echoes.put(False)


class ModbusPlc(Program):
    """libmodbus, on TCP or on a pseudo-terminal."""

    def __init__(self, folder, program, *, serial=False):
        super().__init__()
        self._program = program
        self._line = folder / "tty" if serial else None
        self._port = free_port()
        self.registers = {}
        self.start()

    def start(self):
        if not self._line:
            self.launch([self._program, "tcp", str(self._port)])
            return
        ends = os.openpty()
        tty.setraw(ends[1])
        self.launch([self._program, "rtu", str(ends[0])], pass_fds=ends)
        self._line.unlink(missing_ok=True)
        self._line.symlink_to(os.ttyname(ends[1]))
        for end in ends:
            os.close(end)

    def tags(self):
        serial = {"address": str(self._line), "baud": 115200, "parity": "none"}
        real = {"type": "float32", "word_order": "little", "factor": 1}
        return {
            "source": serial if self._line else f"modbus://127.0.0.1:{self._port}",
            "kelvin": {"address": "input:0", "type": "uint16", "factor": 0.01, "valid": [0, 650]},
            "watts": {"address": "holding:0", "raw": [5530, 27648], "scaled": [0, 2000]},
            "applied": {"address": "input:2", **real},
            "setpoint": {"address": "holding:4", **real},
            "auto": "discrete:0",
            "heartbeat": "holding:6",
            "status": "holding:7",
            "dither": {"address": "holding:8"},
            "room": {"address": "input:6", **real},
        }

    def show(self, **values):
        self.shown |= values
        kelvin, applied, setpoint, auto, room = self.shown.values()
        lines = [
            f"input:0 {65535 if kelvin is None else round(100 * kelvin)}",
            f"discrete:0 {auto}",
        ]
        reals = ("input", 2, applied), ("holding", 4, setpoint), ("input", 6, room)
        for table, start, value in reals:
            words = struct.unpack(
                "<2H", struct.pack("<f", float("nan") if value is None else value)
            )
            lines += [f"{table}:{start + i} {word}" for i, word in enumerate(words)]
        self.tell(*lines)

    def _hear(self, address, word):
        self.registers[address] = int(word)
        signed = (int(word) + 32768) % 65536 - 32768
        name, value = {
            "holding:0": ("watts", (signed - 5530) * 2000 / 22118),
            "holding:6": ("heartbeat", signed),
            "holding:7": ("status", signed),
            "holding:8": ("dither", signed * 2000 / 22118),
        }.get(address, (address, int(word)))
        self._note(name, value)


class OpcUaPlc(Program):
    """node-opcua, from the node_modules in $NODE_PATH."""

    def __init__(self, certificates):
        super().__init__()
        self._certificates = certificates
        self._port = free_port()
        self.start()

    def start(self):
        self.launch(["node", HERE / "opcua_plc.js", str(self._port), self._certificates])

    def tags(self):
        return {
            "source": f"opc.tcp://127.0.0.1:{self._port}",
            "kelvin": {"address": "nsu=urn:oven;s=kelvin"},
            **{n: {"address": f"ns=2;s={n}"} for n in ("watts", "dither", "room")},
            **{n: f"ns=2;s={n}" for n in ("applied", "setpoint", "auto", "heartbeat", "status")},
        }

    def show(self, **values):
        self.shown |= values
        pairs = self.shown.items()
        self.tell(*(f"{n} {'0 BadSensorFailure' if v is None else v}" for n, v in pairs))

    def _hear(self, name, value):
        self._note(name, float(value))
