"""A loop's side of the server: its steps, and the session's mode and config as they stand."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from grpc import StatusCode

from wary import _convert
from wary._api import Message
from wary.bridge.link import Simulation
from wary.bridge.notices import LOG
from wary.bridge.plan import LoopPlan
from wary.bridge.wiring import Wiring
from wary.control_loop import ControlLoop
from wary.errors import Error
from wary.records import Condition, Config, Mode

_OWED_SECONDS = 10  # Later, a watch mode may as well be an operator's.
_OUT_OF_REACH = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED)


class Answer(NamedTuple):
    action: Sequence[float]
    condition: Condition
    stuck: bool  # Some sensor is, which a graver condition would hide.
    holds: bool  # The plant has just changed hands, so the action applied is to stay, not `action`.


class RemoteSession:
    """Not thread-safe. Each method raises Error if the server refuses, or does not answer."""

    def __init__(self, plan: LoopPlan) -> None:
        self._plan = plan
        # For a step. Half of the period is left for writing, but a stream takes time to open.
        self.deadline = (
            1 if isinstance(plan.link, Simulation) else min(max(plan.period / 2, 0.1), 1)
        )
        self._control: ControlLoop | None = None
        self._known: tuple[Message, Config] | None = None  # The config, in both forms.
        self._owed: Mode | None = None  # The mode that a take-over has yet to put back.
        self._owed_until = 0.0
        self._remembers = False
        self._digest: int | None = None  # Of the reply after which `config` was fetched.
        self._sent = 0  # The number of this loop's last step, answered or not.
        self._sequence = 0  # The session's, at the last look.
        try:
            self.config = self._fetch()
        except Error as error:
            if error.code is not StatusCode.NOT_FOUND or plan.config is None:
                raise
            Wiring(plan, plan.config)  # A wrong file must leave no session behind.
            self._create(plan.config)
            self.config = self._fetch()

    @property
    def watching(self) -> bool:
        return self.config.mode == "watch"

    @property
    def overtaken(self) -> bool:
        """At the last look, the session had a later step than any from this loop."""
        return self._sequence > self._sent

    def look(self) -> None:
        """Brings `config` up to date."""
        self._digest = None
        if self._owed and time.monotonic() < self._owed_until:
            self._plan.client.update_session(self._plan.session_id, mode=self._owed)
        elif self._owed:
            LOG.warning(
                "%s: a take-over was cut short, and may have left it watching",
                self._plan.session_id,
            )
        self._owed = None
        config = self._fetch()
        if _names(config) != _names(self.config):
            message = "the session has been replaced by one with other signals: restart the bridge"
            raise Error(StatusCode.FAILED_PRECONDITION, message)
        self.config = config

    def step(
        self, readings: Sequence[float], *, taking_over: bool, fade: bool, **options: Any
    ) -> Answer:
        """Takes ControlLoop.step()'s options, and leaves `config` up to date.

        With `taking_over` and `fade`, the actions that follow start from the one applied. Raises
        SetupError if the server is too old to say in which mode it answers.
        """
        if self._control is None:
            self._control = self._plan.client.attach(self._plan.session_id, deadline=self.deadline)
            self.look()
        if taking_over and fade and not self.watching:
            self.look()
            # Without memory, a policy fades in only after a step in watch mode.
            if not (self.watching or self._remembers):
                self._owed, self._owed_until = self.config.mode, time.monotonic() + _OWED_SECONDS
                options["after_gap"] |= self._owed == "frozen"  # It is to learn nothing.
                self._plan.client.update_session(self._plan.session_id, mode="watch")
        command = self._control.step(readings, **options)
        self._sent = self._control.sequence
        if command.error and command.error.code is StatusCode.NOT_FOUND:
            self.close()
        elif command.error and command.error.code not in _OUT_OF_REACH:
            with contextlib.suppress(Error):  # The safe action, too, obeys the mode and the limits.
                self.look()
        reply = command.reply
        if self._owed or (reply.mode, reply.signals_digest) != (self.config.mode, self._digest):
            self.look()
            self._digest = reply.signals_digest
        if reply.mode is None:
            raise self._plan.fields["session"].error(
                "is on a server too old to say in which mode it answers a step: upgrade wary-server"
            )
        stuck, holds = reply.data_fault == "stuck_sensor", taking_over or reply.mode == "watch"
        return Answer(reply.action.tolist(), reply.status, stuck, holds)

    def close(self) -> None:
        if self._control:
            self._control.close()
        self._control = None

    def _fetch(self) -> Config:
        # Client.get_session() would convert the whole report, which takes longer than a step.
        session = self._plan.client._call("GetSession", session_id=self._plan.session_id)
        self._remembers, self._sequence = session.report.HasField("memory"), session.sequence
        if self._known is None or self._known[0] != session.config:
            size = _convert.Size.of(session.config)
            self._known = session.config, _convert.read(Config, session.config, size)
        return self._known[1]

    def _create(self, config: Config) -> None:
        try:
            self._plan.client.create_session(config, self._plan.session_id)
        except ValueError as error:
            raise self._plan.fields["config"].error(f"is wrong: {error}") from None
        except Error as error:
            if error.code is StatusCode.INVALID_ARGUMENT:
                raise self._plan.fields["config"].error(f"is wrong: {error.message}") from None
            if error.code is not StatusCode.ALREADY_EXISTS:
                raise
        else:
            LOG.info("%s: created, in %s mode", self._plan.session_id, config.mode)


def _names(config: Config) -> list[list[str]]:
    kinds = config.states, config.actions, config.disturbances
    return [[signal.name for signal in signals] for signals in kinds]
