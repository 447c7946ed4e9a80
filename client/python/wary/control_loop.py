"""Drives one session from a plant's own loop, through slow replies, lost connections and restarts.

It follows client/control_loop.cc step for step, except that it also resends disturbances.
"""

import functools
import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from grpc import StatusCode
from numpy.typing import ArrayLike

from wary import _convert
from wary._api import MESSAGES, Message
from wary._connection import Connection, Stream, check_seconds
from wary.errors import Error
from wary.records import Array, Preview, Session, Signal, StepResponse

_LOG = logging.getLogger("wary")
_FIRST_RETRY_PAUSE = 0.005
_LONGEST_RETRY_PAUSE = 0.04
_FIRST_MARGIN = 2
_LARGEST_MARGIN = 1 << 20
_LAST_SEQUENCE = (1 << 64) - 1
_StepRequest = MESSAGES["wary.v1.StepRequest"]


class _Setpoint(NamedTuple):
    values: Sequence[float] = ()
    sequence: int = 0  # Of the step that it was given with.
    given: float = 0  # By time.monotonic().


class Command:
    """What to send to the plant."""

    def __init__(self, action: Array, outcome: Message | Error) -> None:
        self.action = action  # Always there: the server's, else the safe action.
        self.error = outcome if isinstance(outcome, Error) else None  # Why it is the safe action.
        self._outcome = outcome

    @functools.cached_property
    def reply(self) -> StepResponse:
        """The server's whole answer. Raises `error` if there was none."""
        if self.error:
            raise self.error
        return _convert.read_step(self._outcome)

    def __repr__(self) -> str:
        return f"Command(action={self.action!r}, error={self.error!r})"


class ControlLoop:
    """Made by Client.attach(). Not thread-safe.

    Numbers the steps, and retries one under the same number, so that none is learned twice. After a
    reconnection or an unanswered step it reports the commands that the plant got and the latest
    disturbances, and reminds the session of its latest setpoint, which yields to any later
    update_session(). Once another stream has taken the session over, every step is ABORTED.
    """

    def __init__(
        self,
        connection: Connection,
        session: Session,
        deadline: float,
        safe_action: ArrayLike | None,
    ) -> None:
        self._connection = connection
        self._session_id = session.session_id
        self._config = session.config
        self._size = _convert.Size.of(session.config)
        self._deadline = check_seconds("deadline", deadline)
        self._safe_action = _convert.vector(safe_action)
        self._check_safe_action()
        self._stream: Stream | None = None
        self._sequence = _ahead(session.sequence, 1) if session.sequence else 0
        self._action: list[float] = []  # The last command.
        self._pending: deque[list[float]] = deque(maxlen=session.config.delay_steps or 0)
        self._setpoint = _Setpoint()  # The caller's latest.
        self._accepted_setpoint = _Setpoint()  # The latest that the server has acknowledged.
        self._disturbance: list[float] = []  # The latest value of each, once all have had one.
        self._error: Error | None = None  # Of the previous step.
        self._reply: Message = None  # To the last request, if it got one.
        self._answered = 0  # The last step that has been.
        self._in_step = False  # This stream answered the previous step.

    @property
    def sequence(self) -> int:
        """The number of the last step, answered or not."""
        return self._sequence

    def step(
        self,
        state: ArrayLike,
        *,
        missing: ArrayLike | None = None,
        setpoint: ArrayLike | None = None,
        applied_action: ArrayLike | None = None,
        disturbance: ArrayLike | None = None,
        preview: Preview | None = None,
        episode_start: bool = False,
        terminal: bool = False,
        after_gap: bool = False,
        full_covariances: bool = False,
    ) -> Command:
        """Call once per plant step; set `after_gap` if the plant stepped without a call.

        `missing` has the indices of the states with no reading, counting on through the
        disturbances, or a flag for each. Their values are ignored, and may be NaN or None. Without
        `disturbance`, the last values hold. A `preview` is for this step only.

        Returns by the deadline. A step that is refused or unanswered does not raise: its command
        holds the safe action and the error, and the "wary" logger warns once per kind of failure
        in a row. A setpoint that the server refuses is dropped. What cannot be sent at all, such as
        a transposed preview, raises ValueError or TypeError, and is no step.
        """
        deadline = time.monotonic() + self._deadline
        request = _StepRequest(
            session_id=self._session_id,
            sequence=_ahead(self._sequence, 2 if after_gap else 1),
            state=_convert.vector(state),
            missing=_convert.indices(missing),
            setpoint=_convert.vector(setpoint),
            applied_action=_convert.vector(applied_action),
            episode_start=bool(episode_start),
            terminal=bool(terminal),
            full_covariances=bool(full_covariances),
        )
        if preview is not None:
            _convert.write(request, {"preview": preview}, self._size)
        if disturbance is not None:
            request.disturbance.extend(_convert.vector(disturbance))
            self._note_disturbance(request)
        self._sequence = request.sequence
        if request.setpoint:
            self._setpoint = _Setpoint(request.setpoint[:], self._sequence, time.monotonic())
        if _usable(request.applied_action, len(self._config.actions)):
            self._note_applied(request.applied_action[:])
        if episode_start:
            self._pending.clear()
        if after_gap:
            self._in_step = False

        outcome = self._error if _is(self._error, StatusCode.ABORTED) else None
        outcome = outcome or self._exchange(request, deadline)
        margin = _FIRST_MARGIN
        while isinstance(outcome, Error) and self._renumber(outcome.code, margin):
            request.sequence = self._sequence
            outcome = self._exchange(request, deadline)
            margin = min(2 * margin, _LARGEST_MARGIN)
        if _is(outcome, StatusCode.INVALID_ARGUMENT) and self._looks_ahead(request):
            self._disturbance = []  # They may be what was refused.
            outcome = self._try_without_setpoint(request, deadline) or outcome

        if isinstance(outcome, Error):
            self._fail(request, outcome)
        else:
            self._error = None
            self._answered = self._sequence
            self._in_step = True
            self._action = outcome.action[:]
            self._accepted_setpoint = self._setpoint
        self._pending.append(self._action)
        return Command(np.array(self._action), outcome)

    def close(self) -> None:
        """Ends the stream. The session stays on the server."""
        if self._stream:
            self._stream.close()
        self._stream = None
        self._in_step = False

    def __enter__(self) -> "ControlLoop":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _note_applied(self, applied: list[float]) -> None:
        """Puts what the plant really got in the place of the last command."""
        for i, signal in enumerate(self._config.actions):
            if believable(applied[i], signal):
                continue
            if not self._action:
                return
            applied[i] = self._action[i]
        if self._pending:
            self._pending.pop()
        self._action = applied
        self._pending.append(applied)

    def _note_disturbance(self, request: Message) -> None:
        values, held = request.disturbance[:], self._disturbance or [math.nan] * self._size.d
        if len(values) == len(held):
            unread = {i - self._size.n for i in request.missing}
            values = [held[i] if i in unread else value for i, value in enumerate(values)]
            if _usable(values, self._size.d):
                self._disturbance = values

    def _renumber(self, code: StatusCode, margin: int) -> bool:
        """Moves past the numbers of a stray call or an earlier loop, but never a later stream's.

        If a crash has lost the stray's jump, the step is out of range, and comes back down.
        """
        if self._reply is None:
            return False
        error = self._reply.error
        passable = (
            code is StatusCode.FAILED_PRECONDITION
            and error.session_sequence >= self._sequence
            and (not self._answered or error.stream_sequence < self._sequence)
        )
        following = _ahead(error.session_sequence, margin)
        if not (passable or code is StatusCode.OUT_OF_RANGE) or following == self._sequence:
            return False
        self._sequence = following
        self._answered = min(self._answered, error.session_sequence)
        if self._setpoint.sequence > self._answered:
            self._setpoint = self._setpoint._replace(sequence=following)
        self._in_step = False
        return True

    def _looks_ahead(self, request: Message) -> bool:
        return bool(self._size.d or request.disturbance or request.HasField("preview"))

    def _try_without_setpoint(self, request: Message, deadline: float) -> Message | Error | None:
        """Only the server can judge a preview, so this asks if it was the reminder that it refused.

        A step's own setpoint is put to that test as the next one's reminder.
        """
        if self._in_step or request.setpoint or not self._setpoint.values:
            return None
        doubted, self._setpoint = self._setpoint, _Setpoint()
        outcome = self._exchange(request, deadline)
        self._setpoint = doubted if isinstance(outcome, Error) else self._accepted_setpoint
        return outcome

    def _exchange(self, request: Message, deadline: float) -> Message | Error:
        sent_plain = self._in_step
        if sent_plain:
            outcome = self._try(request, deadline)
            if self._stream:
                return outcome
        outcome = Error(StatusCode.DEADLINE_EXCEEDED, "the server did not answer in time")
        pause = _FIRST_RETRY_PAUSE
        while time.monotonic() < deadline:
            outcome = self._try_with_reminders(request, deadline)
            # The number is taken, so the first attempt did arrive, and only it can fetch its reply.
            if sent_plain and _is(outcome, StatusCode.FAILED_PRECONDITION):
                outcome = self._try(request, deadline)
            if self._stream or _is(outcome, StatusCode.UNAUTHENTICATED):
                break
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            pause = min(2 * pause, _LONGEST_RETRY_PAUSE)
        return outcome

    def _try(self, request: Message, deadline: float) -> Message | Error:
        """Leaves no stream if a retry may help: it broke, or the server is unavailable."""
        self._stream = self._stream or Stream(self._connection, self._session_id)
        self._reply = None
        try:
            reply = self._reply = self._stream.exchange(request, deadline)
        except Error as error:
            self.close()
            return error
        except BaseException:  # After Ctrl-C, the late reply must not answer the next step.
            self.close()
            raise
        refusal = _convert.read_refusal(reply)
        if _is(refusal, StatusCode.UNAVAILABLE):
            self.close()
        return refusal or reply

    def _try_with_reminders(self, request: Message, deadline: float) -> Message | Error:
        reminded = _StepRequest()
        reminded.CopyFrom(request)
        reminded.applied_action[:] = request.applied_action[:] or self._action
        reminded.disturbance[:] = request.disturbance[:] or self._disturbance
        reminded.pending_actions[:] = [value for command in self._pending for value in command]
        if self._setpoint.values and not request.setpoint:
            try:
                if not self._stream:  # The age would go stale during a wait for a connection.
                    self._connection.await_connection(self._session_id, deadline)
            except Error as error:
                return error
            reminded.reminder.setpoint[:] = self._setpoint.values
            reminded.reminder.sequence = self._setpoint.sequence
            reminded.reminder.age_seconds = time.monotonic() - self._setpoint.given
        return self._try(reminded, deadline)

    def _fail(self, request: Message, error: Error) -> None:
        if not _is(self._error, error.code):
            _LOG.warning("session %r falls back to its safe action: %s", self._session_id, error)
        self._error = error
        self._in_step = False
        # With sound readings it was the setpoint that the server refused, and resending it would
        # get every later step refused too.
        applied = request.applied_action
        if (
            error.code is StatusCode.INVALID_ARGUMENT
            and not self._looks_ahead(request)
            and _readable(request, self._size.n)
            and (not applied or _usable(applied, self._size.m))
        ):
            self._setpoint, self._accepted_setpoint = self._accepted_setpoint, _Setpoint()
        self._fall_back()

    def _fall_back(self) -> None:
        signals = self._config.actions
        goals = self._safe_action or self._action or [signal.target or 0.0 for signal in signals]
        held: Sequence[float | None] = self._action or [None] * len(signals)
        self._action = list(map(approach, signals, held, goals))

    def _check_safe_action(self) -> None:
        signals = self._config.actions
        if self._safe_action and not _usable(self._safe_action, len(signals)):
            raise ValueError(f"safe_action must have {len(signals)} finite values, one per action")
        for i, value in enumerate(self._safe_action):
            if _clip(value, signals[i].min, signals[i].max) != value:
                raise ValueError(
                    f"safe_action[{i}] is {value:g}, but it must lie within the action's limits"
                )


def approach(action: Signal, last: float | None, goal: float) -> float:
    """The command nearest to the goal that the action's limits, and its rate from `last`, allow."""
    if action.max_rate and last is not None:
        goal = _clip(goal, last - action.max_rate, last + action.max_rate)
    return _clip(goal, action.min, action.max)


def _is(outcome: object, code: StatusCode) -> bool:
    return isinstance(outcome, Error) and outcome.code is code


def _ahead(sequence: int, steps: int) -> int:
    return min(sequence + steps, _LAST_SEQUENCE)


def believable(applied: float, action: Signal) -> bool:
    """False for what is more than one range beyond a limit, such as an error code."""
    if action.min is None or action.max is None:
        return True
    return abs(applied - _clip(applied, action.min, action.max)) <= action.max - action.min


def _usable(values: list[float], size: int) -> bool:
    return len(values) == size and all(map(math.isfinite, values))


def _readable(request: Message, size: int) -> bool:
    missing = request.missing[:]
    readings = [0.0 if i in missing else value for i, value in enumerate(request.state)]
    return len(missing) <= size and all(0 <= i < size for i in missing) and _usable(readings, size)


def _clip(value: float, low: float | None, high: float | None) -> float:
    value = value if low is None else max(value, low)
    return value if high is None else min(value, high)
