"""Cancels the calls whose replies are late, so that each caller can read its own reply."""

import math
import threading
import time
from typing import Any

_IDLE_SECONDS = 5  # Then the thread ends, so that a client that is dropped leaves none.


class Watchdog:
    """Thread-safe. Its one thread sleeps through most calls, so they cost no switch of threads."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._deadlines: dict[Any, float] = {}
        self._wakes_at: float | None = None  # None: there is no thread.

    def watch(self, call: Any, deadline: float) -> None:
        """Cancels the call at that time.monotonic(), unless it has been released."""
        with self._changed:
            self._deadlines[call] = deadline
            if self._wakes_at is None:
                threading.Thread(target=self._run, daemon=True).start()
                self._wakes_at = -math.inf
            elif deadline < self._wakes_at:
                self._changed.notify()

    def release(self, call: Any) -> bool:
        """Returns False if it is too late: the call is cancelled."""
        with self._changed:
            return self._deadlines.pop(call, None) is not None

    def _run(self) -> None:
        while late := self._await_late_calls():
            while late:
                late.pop().cancel()

    def _await_late_calls(self) -> list[Any]:
        """Returns none if it has been idle for long."""
        with self._changed:
            idle = False
            while self._deadlines or not idle:
                now, idle = time.monotonic(), not self._deadlines
                if late := [call for call, end in self._deadlines.items() if end <= now]:
                    for call in late:
                        del self._deadlines[call]
                    return late
                self._wakes_at = min(self._deadlines.values(), default=now + _IDLE_SECONDS)
                idle &= not self._changed.wait(self._wakes_at - now)
            self._wakes_at = None
            return []
