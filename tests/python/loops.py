"""The C++ and Python loops behind one interface, and a plant that times their lapses."""

import json
import subprocess
import time

import grpc
from conftest import BIN

import wary

PERIOD = 0.1
DEADLINE = 0.2
LONGEST_LAPSE = 3  # Seconds without control that a plant may suffer while a server is reachable.


class PythonLoop:
    def __init__(self, address, session_id, deadline, ca=None):
        self._client = wary.Client(address, tls_ca=ca)
        self._loop = self._client.attach(session_id, deadline=deadline)

    def step(self, state, **options):
        """Returns the name of the status code, and the action."""
        command = self._loop.step(state, **options)
        return command.error.code.name if command.error else "OK", command.action.tolist()

    def close(self):
        self._client.close()


class CppLoop:
    def __init__(self, address, session_id, deadline, ca=None):
        command = [BIN / "driven_loop", address, session_id, str(deadline), *([ca] if ca else [])]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        assert self._process.stdout.readline() == "attached\n"

    def step(self, state, after_gap=False, **options):
        request = json.dumps({"state": state, "sequence": int(after_gap), **options})
        print(request.replace("NaN", '"NaN"'), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        code = reply["error"].get("code", 0)
        return next(c.name for c in grpc.StatusCode if c.value[0] == code), reply["action"]

    def stall_a_watch(self):
        print("watch", file=self._process.stdin, flush=True)

    def close(self):
        self._process.kill()
        self._process.communicate()


LOOPS = {"C++": CppLoop, "Python": PythonLoop}


def keeps_control(loop, state, seconds=0):
    """Steps at 10 Hz for that long, and on until an answer. Returns the longest lapse."""
    start = answered = time.monotonic()
    longest = 0
    while True:
        code, _ = loop.step(state)
        now = time.monotonic()
        longest = max(longest, now - answered)
        assert longest < LONGEST_LAPSE, code
        if code == "OK":
            answered = now
            if now - start >= seconds:
                return longest
        time.sleep(PERIOD)
