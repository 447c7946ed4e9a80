"""Drives one session from a plant's own loop, through slow replies, lost connections and restarts.

It follows client/control_loop.cc step for step.
"""

import functools
import logging
import math
import time

import numpy as np
from grpc import StatusCode
from numpy.typing import ArrayLike

from wary import _convert
from wary._api import MESSAGES, Message
from wary._connection import Connection, Stream, check_seconds
from wary.errors import Error
from wary.records import Array, Session, StepResponse

_LOG = logging.getLogger("wary")
_FIRST_RETRY_PAUSE = 0.005
_LONGEST_RETRY_PAUSE = 0.04
_StepRequest = MESSAGES["wary.v1.StepRequest"]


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
    reconnection or an unanswered step it resends its latest setpoint and the last command. Once
    another stream has taken the session over, every step is ABORTED.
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
        self._deadline = check_seconds("deadline", deadline)
        self._safe_action = _convert.vector(safe_action)
        self._check_safe_action()
        self._stream: Stream | None = None
        self._sequence = session.sequence + 1 if session.sequence else 0
        self._action: list[float] = []  # The last command.
        self._setpoint: list[float] = []  # The caller's latest.
        self._accepted_setpoint: list[float] = []  # The latest that the server has acknowledged.
        self._error: Error | None = None  # Of the previous step.
        self._answered = False  # Any step has been.
        self._in_step = False  # This stream answered the previous step.

    def step(
        self,
        state: ArrayLike,
        *,
        setpoint: ArrayLike | None = None,
        applied_action: ArrayLike | None = None,
        episode_start: bool = False,
        terminal: bool = False,
        after_gap: bool = False,
        full_covariances: bool = False,
    ) -> Command:
        """Call once per plant step; set `after_gap` if the plant stepped without a call.

        Returns by the deadline. A step that is refused or unanswered does not raise: its command
        holds the safe action and the error, and the "wary" logger warns once per kind of failure
        in a row. A setpoint that the server refuses is dropped.
        """
        deadline = time.monotonic() + self._deadline
        self._sequence += 2 if after_gap else 1
        request = _StepRequest(
            session_id=self._session_id,
            sequence=self._sequence,
            state=_convert.vector(state),
            setpoint=_convert.vector(setpoint),
            applied_action=_convert.vector(applied_action),
            episode_start=bool(episode_start),
            terminal=bool(terminal),
            full_covariances=bool(full_covariances),
        )
        self._setpoint = request.setpoint[:] or self._setpoint
        if _usable(request.applied_action, len(self._config.actions)):
            self._action = request.applied_action[:]
        if after_gap:
            self._in_step = False

        outcome = self._error if _is(self._error, StatusCode.ABORTED) else None
        outcome = outcome or self._exchange(request, deadline)
        # The loop that this one is taking over from has used more numbers since attach().
        for shift in range(4, 40):
            if self._answered or not _is(outcome, StatusCode.FAILED_PRECONDITION):
                break
            self._sequence += 1 << shift
            request.sequence = self._sequence
            outcome = self._exchange(request, deadline)

        if isinstance(outcome, Error):
            self._fail(request, outcome)
        else:
            self._error = None
            self._answered = self._in_step = True
            self._action = outcome.action[:]
            self._accepted_setpoint = self._setpoint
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

    def _exchange(self, request: Message, deadline: float) -> Message | Error:
        sent_plain = self._in_step
        if sent_plain:
            outcome = self._try(request, deadline)
            if self._stream:
                return outcome
        reminded = self._with_reminders(request)
        outcome = Error(StatusCode.DEADLINE_EXCEEDED, "the server did not answer in time")
        pause = _FIRST_RETRY_PAUSE
        while time.monotonic() < deadline:
            outcome = self._try(reminded, deadline)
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
        try:
            reply = self._stream.exchange(request, deadline)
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

    def _with_reminders(self, request: Message) -> Message:
        reminded = _StepRequest()
        reminded.CopyFrom(request)
        reminded.setpoint[:] = self._setpoint
        reminded.applied_action[:] = request.applied_action[:] or self._action
        return reminded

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
            and _usable(request.state, len(self._config.states))
            and (not applied or _usable(applied, len(self._config.actions)))
        ):
            self._setpoint, self._accepted_setpoint = self._accepted_setpoint, []
        self._fall_back()

    def _fall_back(self) -> None:
        signals = self._config.actions
        held = self._action or [signal.target or 0.0 for signal in signals]
        goals = self._safe_action or held
        commands = []
        for signal, last, goal in zip(signals, held, goals, strict=True):
            rate = signal.max_rate if signal.max_rate and self._action else math.inf
            commands.append(_clip(_clip(goal, last - rate, last + rate), signal.min, signal.max))
        self._action = commands

    def _check_safe_action(self) -> None:
        signals = self._config.actions
        if self._safe_action and not _usable(self._safe_action, len(signals)):
            raise ValueError(f"safe_action must have {len(signals)} finite values, one per action")
        for i, value in enumerate(self._safe_action):
            if _clip(value, signals[i].min, signals[i].max) != value:
                raise ValueError(
                    f"safe_action[{i}] is {value:g}, but it must lie within the action's limits"
                )


def _is(outcome: object, code: StatusCode) -> bool:
    return isinstance(outcome, Error) and outcome.code is code


def _usable(values: list[float], size: int) -> bool:
    return len(values) == size and all(map(math.isfinite, values))


def _clip(value: float, low: float | None, high: float | None) -> float:
    value = value if low is None else max(value, low)
    return value if high is None else min(value, high)
