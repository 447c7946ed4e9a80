"""Shares many fast loops among processes, because one Python process can use only one core.

Each share is this program again, with --loops. It takes its orders on standard input: a byte is a
request to stop, and the end of input means that the bridge was killed, and so it dies too.
"""

import contextlib
import math
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from wary.bridge.link import Simulation
from wary.bridge.pacing import Stop
from wary.bridge.plan import LoopPlan

# A step takes about 1 ms of Python. Beyond a quarter of a core, threads start to queue for it.
_STEPS_PER_SECOND = 250


def divide(plans: Sequence[LoopPlan]) -> list[list[int]]:
    """The indices of each share's loops. Those of a link that has one connection stay together."""
    rate = sum(1 / plan.period for plan in plans if not isinstance(plan.link, Simulation))
    count = max(1, min(math.ceil(rate / _STEPS_PER_SECOND), 2 * (os.cpu_count() or 1)))
    turns: dict[object, int] = {}
    shares: list[list[int]] = [[] for _ in range(count)]
    for i, plan in enumerate(plans):
        shares[turns.setdefault(plan.link if plan.link.exclusive else i, len(turns)) % count] += [i]
    return [share for share in shares if share]


def run(file: Path, shares: Sequence[Sequence[int]], stop: Stop) -> int:
    """Returns the worst exit code, once all have ended."""
    command = [sys.executable, "-m", "wary.bridge", str(file.absolute())]
    workers = [
        subprocess.Popen(
            [*command, f"--loops={','.join(map(str, share))}"],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        for share in shares
    ]
    orders = [stop.asked, stop.hurried]
    for worker in workers:
        while worker.returncode is None:
            if any(each.poll() and each.returncode < 0 for each in workers):
                stop.asked.set()  # One was killed. Whatever restarts the bridge must get to know.
            if orders and orders[0].is_set():
                del orders[0]
                for pipe in filter(None, (each.stdin for each in workers)):
                    with contextlib.suppress(OSError):  # It has ended.
                        pipe.write(b".")
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(0.1)
    return max(worker.returncode if worker.returncode >= 0 else 1 for worker in workers)


def obey(stop: Stop) -> None:
    def listen() -> None:
        while os.read(0, 1):
            stop.request()
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
