"""When a loop's periods fall: on a fixed grid of the clock, or as fast as a simulation can go."""

import math
import threading
import time
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from wary.bridge.link import Simulation
from wary.bridge.loop import Loop, TakenOverError
from wary.bridge.notices import Notices
from wary.bridge.outputs import Outputs, Status
from wary.bridge.plan import LoopPlan
from wary.bridge.tags import PlantError
from wary.errors import Error

_RETRY_SECONDS = 0.25
_TRIES_TO_LEAVE = 12  # Long enough for a link to be mended.
_LATEST_START = 0.5  # Of a period. One that would start later is left out.
_LONGEST_WAIT = 0.1  # Between looks at whether to stop, where one wait cannot cover both.


class Stop:
    """`asked` ends control. `hurried` also ends the ramp to the safe action, with a jump."""

    def __init__(self) -> None:
        self.asked = threading.Event()
        self.hurried = threading.Event()
        self._requests = 0

    def request(self) -> None:
        self._requests += 1
        if self._requests <= 2:  # A signal's handler must not wait for a lock that it interrupted.
            (self.asked, self.hurried)[self._requests - 1].set()


class Grid:
    """Times that are whole periods apart, however long each period's work takes."""

    def __init__(self, origin: float, period: float) -> None:
        self._origin = origin
        self._period = period
        self._count = 0

    @property
    def due(self) -> float:
        return self._origin + self._count * self._period

    def skip_missed(self, now: float) -> int:
        """Passes over the times for which it is now too late, and returns how many they are."""
        missed = max(0, math.ceil((now - self.due) / self._period - _LATEST_START))
        self._count += missed
        return missed

    def advance(self) -> None:
        self._count += 1


def await_loop(plan: LoopPlan, stop: Stop) -> Loop | None:
    """Returns once the server has the session, or with None if told to stop."""
    notices = Notices(plan.session_id)
    outputs = Outputs(plan, notices)
    while True:
        try:
            return Loop(plan)
        except Error as error:
            notices.say("server", str(error))
        outputs.report(Status.NO_ANSWER)
        if stop.asked.wait(_RETRY_SECONDS):
            outputs.report(Status.STOPPED)
            return None


def run_on_the_clock(loop: Loop, stop: Stop) -> None:
    """Whatever ends it, the safe action is left, unless another program has taken over."""
    try:
        _keep_period(loop, stop)
    except TakenOverError:
        raise
    except Exception:
        _leave(loop, stop)
        raise
    _leave(loop, stop)


def _keep_period(loop: Loop, stop: Stop) -> None:
    link, period = loop.plan.link, loop.plan.period
    # If the plant sends its readings, the grid starts as they come, so that each is used when new.
    link.forget(loop.wiring.state_tags)
    end = time.monotonic() + max(1.5 * period, 1)
    while not link.await_values(loop.wiring.state_tags, _LONGEST_WAIT):
        if time.monotonic() > end or stop.asked.is_set():
            break
    grid = Grid(time.monotonic() + loop.plan.phase * period, period)
    # A log's times must not jump when the computer's clock is set.
    epoch = datetime.now(timezone.utc) - timedelta(seconds=time.monotonic())
    lost = 0
    while not stop.asked.wait(grid.due - time.monotonic()):
        if missed := grid.skip_missed(time.monotonic()):
            lost += missed
            if link.PUSHES and missed > 1:
                # What queued up meanwhile is arriving now, and would pass for new.
                stop.asked.wait(min(period, _LONGEST_WAIT))
                link.forget(tag for tag in loop.wiring.reading_tags if not tag.max_age)
                lost += grid.skip_missed(time.monotonic())
            continue
        loop.run_period(epoch + timedelta(seconds=grid.due), lost)
        grid.advance()
        lost = 0


def _leave(loop: Loop, stop: Stop) -> None:
    loop.stop()
    failures = 0
    while True:
        stop.hurried.wait(loop.seconds_to_wait())
        try:
            if not loop.leave(at_once=stop.hurried.is_set()):
                return
        except PlantError:
            if (failures := failures + 1) > _TRIES_TO_LEAVE:
                raise
            time.sleep(_RETRY_SECONDS)


def run_simulation(loops: Sequence[Loop], link: Simulation[Any], stop: Stop) -> None:
    """All the loops of one simulation take each step together. Raises PlantError if it fails."""
    period = loops[0].plan.period
    grid = Grid(link.start_time, period)
    running = True
    while running and not stop.asked.is_set():
        now = grid.due
        for loop in loops:
            while loop.run_period(now) is Status.NO_ANSWER:
                if stop.asked.wait(_RETRY_SECONDS):
                    break
        grid.advance()
        running = grid.due <= link.stop_time + 1e-6 * period and link.advance(now, period)
    for loop in loops:
        loop.stop()
