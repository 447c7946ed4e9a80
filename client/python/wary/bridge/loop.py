"""One period of one loop, whatever the protocol: read, ask the session, and write if it may."""

import dataclasses
import math
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from grpc import StatusCode

from wary.bridge.csv_log import CsvLog
from wary.bridge.dither import Dither
from wary.bridge.link import Simulation
from wary.bridge.notices import Notices
from wary.bridge.outputs import Outputs, Status
from wary.bridge.plan import LoopPlan
from wary.bridge.session import Answer, RemoteSession
from wary.bridge.tags import PlantError, SilenceError, Tag
from wary.bridge.wiring import Sample, Wiring, is_target
from wary.control_loop import approach
from wary.errors import Error

# After so many bad periods in a row the safe action is due, and the plant's own controller may have
# stepped in. Fewer would make an upset of one lost message.
_GRACE_PERIODS = 3
_LATE_READING = 0.5  # The wait for a late reading, as a share of the time until the next is due.
_LATEST_SECONDS = 5  # A request to stop must not wait for longer.
_BACKLOG_SECONDS = 0.1  # For what was held up on its way to arrive, so that the newest is read.
_SWITCH_SECONDS = 0.02  # If the server has taken longer than this, the switch is read again.
_SAME_COMMAND = 0.01  # Of an action's scale: more than a tag's rounding, and too little for a bump.
_SOUND = (Status.CONTROLLING, Status.WATCHING, Status.MANUAL)
_ROUTINE = ("nominal", "learning", "saturated")

Command = Sequence[float | None]  # None: not known.


class TakenOverError(Exception):
    """Another program steps the session now, so this one must leave the plant alone."""


class Loop:
    """Not thread-safe. Raises Error without its session, and SetupError if that does not fit."""

    def __init__(self, plan: LoopPlan) -> None:
        self.plan = plan
        self._simulated = isinstance(plan.link, Simulation)
        self._session = RemoteSession(plan)
        config = self._session.config
        self.wiring = Wiring(plan, config)
        self._log = CsvLog(plan.log, plan.fields["log"], config) if plan.log else None
        self._dithers = {
            i: Dither(action.dither, plan.period, f"{config.seed} {plan.session_id} {i}")
            for i, action in enumerate(self.wiring.actions)
            if action.dither
        }
        self._notices = Notices(plan.session_id)
        self._outputs = Outputs(plan, self._notices)
        self._warnings = self.wiring.warnings(config)

        self._written: list[float] = []  # The last command. Empty unless the plant is this loop's.
        self._written_at = 0.0  # By time.monotonic().
        self._retreating = False  # That command was a step towards the safe action.
        self._lapse = 0  # Periods since the last sound one.
        self._begun = False  # The session has had a reading from this loop.
        self._gap = False  # The plant has stepped, and the session has not.
        self._unseen = False  # The session's last step had no reading.
        self._faded = False  # The session has been told of the take-over that is under way.
        self._held = False  # The last period kept the action that it found.
        self._setpoints: dict[int, float] = {}  # Read, and not yet given to the session.
        self._silences = dict.fromkeys(self.wiring.reading_tags, 0)  # Periods without a value.
        self._server_hangs = False  # While leaving.

    def unwritable(self) -> dict[Tag[Any], PlantError]:
        return self.wiring.unwritable(self._session.config)

    def run_period(self, when: datetime | float, lost: int = 0) -> Status:
        """`lost` periods have passed since the last one. Raises TakenOverError."""
        for warning in self._warnings:
            self._notices.say(warning, warning)
        if lost:
            self._notices.say("overrun", "overran its period, which the session takes as a gap")
            # If every period overran so far, the action would be held for ever.
            self._lapse += 0 if self._held else lost
            self._gap = True
        else:
            self._notices.clear("overrun")
        expires = self._await_readings()
        sample = self._sample()
        applied, sampled_at = self._applied(sample), time.monotonic()

        try:
            answer = self._consult(sample, applied)
        except Error as error:
            if error.code is StatusCode.ABORTED:
                raise TakenOverError(error.message) from None
            if self._simulated and error.code in (
                StatusCode.INVALID_ARGUMENT,
                StatusCode.NOT_FOUND,
            ):
                raise
            self._notices.say("server", str(error))
            if self._simulated:  # Its time stands still.
                return Status.NO_ANSWER
            answer, reached = None, False
        else:
            self._notices.clear("server")
            reached = True
        if sample.auto and time.monotonic() > sampled_at + _SWITCH_SECONDS:
            sample = dataclasses.replace(sample, auto=self._read_switch())
        status = self._act(sample, applied, answer, expires) if reached else Status.NO_ANSWER
        if answer and answer.condition not in _ROUTINE:
            self._notices.say("condition", f"its status is {answer.condition.replace('_', ' ')}")
        elif answer:
            self._notices.clear("condition")

        self._lapse = 0 if status in _SOUND else self._lapse + 1
        self._held = status is Status.CONTROLLING and answer is not None and answer.holds
        self._faded &= status in (Status.NO_READING, Status.NOT_WRITTEN)
        if self._lapse >= _GRACE_PERIODS and sample.auto and self._owes_safe_action():
            self._retreat(applied, expires + self._session.deadline)
        self._outputs.report(status, answer and answer.condition, self._dither(sample, applied))
        self._record(when, sample, [None] * len(applied) if lost else applied)
        return status

    def stop(self) -> None:
        """Comes before leave()."""
        self._outputs.report(Status.STOPPED)
        self._session.close()
        self._look_while_leaving()

    def seconds_to_wait(self) -> float:
        """Before leave(), so that an action with a max_rate moves no more than once a period."""
        signals = self._session.config.actions
        ramps = self._owes_safe_action() and any(signals[i].max_rate for i in self._safe_action())
        return self._written_at + self.plan.period - time.monotonic() if ramps else 0

    def leave(self, *, at_once: bool) -> bool:
        """Goes one period towards any safe action, and returns whether that takes more.

        Raises PlantError if it cannot, and TakenOverError.
        """
        if self._owes_safe_action():
            self._look_while_leaving()
        if not self._owes_safe_action():
            return False
        if self._session.overtaken:
            raise TakenOverError("another program has stepped the session")
        expires = time.monotonic() + self.plan.period
        sample = self._sample()
        if sample.auto is False:
            return False
        if not (sample.auto and self._retreat(self._applied(sample), expires, at_once=at_once)):
            raise PlantError("the safe action could not be written")
        return self._owes_safe_action()

    def _look_while_leaving(self) -> None:
        """Without an answer, the mode and the limits that were last known stand."""
        if self._server_hangs:  # Each look would hold up the ramp.
            return
        try:
            self._session.look()
        except Error as error:
            self._notices.say("server", str(error))
            self._server_hangs = error.code is StatusCode.DEADLINE_EXCEEDED

    def _read_switch(self) -> bool | None:
        switch = self.plan.auto
        auto = self.wiring.is_auto(self.plan.link.read([switch]) if switch else {})
        if auto is False:
            self._let_go()
        return auto

    def _await_readings(self) -> float:
        """Returns the time.monotonic() after which an action on them would be stale."""
        link, period, start = self.plan.link, self.plan.period, time.monotonic()
        # A wait that reached the next reading would take each one early from then on, and all the
        # loops would work at once.
        patience = min(_LATE_READING * (1 - self.plan.phase) * period, _LATEST_SECONDS)
        # To wait for a dead sensor would add to the delay of every action on the others' readings.
        living = [tag for tag, periods in self._silences.items() if periods < _GRACE_PERIODS]
        if not any(tag in living for tag in self.wiring.state_tags):
            living += self.wiring.state_tags
        arrived = link.await_values(living, patience)
        if arrived and link.PUSHES and self._lapse > 1:
            time.sleep(min(_BACKLOG_SECONDS, period / 4))
        return min(time.monotonic(), start + patience) + period

    def _sample(self) -> Sample:
        link, wiring = self.plan.link, self.wiring
        sample = wiring.sample(link.read(wiring.inputs), self._session.config)
        if sample.auto is False:
            self._let_go()
        self._silences = {t: n + 1 if t in sample.faults else 0 for t, n in self._silences.items()}
        self._setpoints |= {i: v for i, v in enumerate(sample.setpoints) if v is not None}
        needed = wiring.needed(watching=self._session.watching) if sample.faults else []
        for tag in wiring.inputs:
            fault = sample.faults.get(tag)
            if not fault or link.down or (isinstance(fault, SilenceError) and tag not in needed):
                self._notices.clear(tag)
            else:
                self._notices.say(tag, f"{tag} {fault}")
        return sample

    def _let_go(self) -> None:
        if self._written:  # The echo of its own last command no longer says what is applied.
            self.plan.link.forget(action.tag for action in self.wiring.actions)
        self._written = []

    def _applied(self, sample: Sample) -> Command:
        """What was read back or, failing that, written."""
        written: Command = self._written or sample.applied
        return [w if a is None else a for a, w in zip(sample.applied, written, strict=True)]

    def _takes_over(self, sample: Sample) -> bool:
        """Whether the read-back shows that something else has had the plant until now."""
        if not sample.auto or None in sample.applied or (self._simulated and not self._begun):
            return False
        if not self._written:
            return True
        rows = zip(sample.applied, self._written, self._session.config.actions, strict=True)
        return self._lapse >= _GRACE_PERIODS and any(
            abs((applied or 0) - written) > _SAME_COMMAND * (action.scale or 1)
            for applied, written, action in rows
        )

    def _consult(self, sample: Sample, applied: Command) -> Answer | None:
        """Steps the session, unless it would have to be told what nobody knows."""
        session = self._session
        values = [*sample.readings, *sample.disturbances]
        blind, known = all(reading is None for reading in sample.readings), None not in applied
        lapsed = self._lapse >= _GRACE_PERIODS
        # Only a plant with no read-back at all is taken over without knowing where it stands.
        pairs = zip(self.wiring.actions, sample.applied, strict=True)
        lacks_read_back = any(action.applied and value is None for action, value in pairs)
        waits = lacks_read_back and (not self._written or (lapsed and not blind))
        may_guess = sample.auto and not (session.watching or blind)
        if (blind and not self._begun) or waits or not (known or may_guess):
            self._gap = True
            session.look()
            return None

        states = session.config.states
        targets = [state.target for state in states]
        wanted = {i: v for i, v in self._setpoints.items() if is_target(v, states[i])}
        setpoint = [wanted.get(i, target) for i, target in enumerate(targets)]
        takes_over = not blind and self._takes_over(sample)
        gap = self._gap or (self._unseen and takes_over)  # What it was told as applied was a guess.
        self._gap = True  # Unless the step is answered.
        answer = session.step(
            _numbers(sample.readings),
            taking_over=takes_over,
            fade=not self._faded,
            disturbance=_numbers(sample.disturbances) or None,
            missing=[value is None for value in values] if None in values else None,
            setpoint=setpoint if setpoint != targets else None,
            applied_action=applied if known else None,
            episode_start=self._simulated and not self._begun,
            after_gap=gap and self._begun,
        )
        self._begun, self._gap, self._unseen, self._setpoints = True, False, blind, {}
        self._faded |= takes_over
        return answer

    def _act(
        self, sample: Sample, applied: Command, answer: Answer | None, expires: float
    ) -> Status:
        if self._session.watching:
            self._let_go()
        if sample.auto is False:
            return Status.MANUAL
        if answer is None or self._unseen or sample.auto is None:
            return Status.NO_READING
        # The reply says only that some sensor is at fault, which is all of them if there is one.
        lost = answer.condition == "sensor_fault" and None not in sample.disturbances
        if len(sample.readings) == 1 and (answer.stuck or lost):
            return Status.NO_READING
        if self._session.watching:
            return Status.WATCHING
        command = applied if answer.holds else answer.action
        signals = self._session.config.actions
        pairs = zip(signals, command, strict=True)
        legal = [approach(signal, None, value) for signal, value in pairs if value is not None]
        if len(legal) < len(signals):
            return Status.WATCHING
        if not self._outputs.command(list(zip(signals, legal, strict=True)), expires):
            return Status.NOT_WRITTEN
        self._written, self._written_at, self._retreating = legal, time.monotonic(), False
        return Status.CONTROLLING

    def _safe_action(self) -> dict[int, float]:
        """Within the limits as they now stand."""
        pairs = enumerate(zip(self.wiring.actions, self._session.config.actions, strict=True))
        return {i: approach(s, None, a.safe) for i, (a, s) in pairs if a.safe is not None}

    def _owes_safe_action(self) -> bool:
        """Once it is there it is left alone, so as not to fight the plant's own controller."""
        if not self._written or self._session.watching:
            return False
        goals = self._safe_action().items()
        return any(not self._retreating or self._written[i] != goal for i, goal in goals)

    def _retreat(self, applied: Command, expires: float, *, at_once: bool = False) -> bool:
        """Writes one step towards the safe action, and returns whether it could."""
        signals = self._session.config.actions
        last = self._written if self._retreating else applied
        steps = {
            i: approach(signals[i], None if at_once else last[i], goal)
            for i, goal in self._safe_action().items()
        }
        self._retreating = self._outputs.command([(signals[i], steps[i]) for i in steps], expires)
        if self._retreating:
            self._written = [steps.get(i, value) for i, value in enumerate(self._written)]
            self._written_at = time.monotonic()
        return self._retreating

    def _dither(self, sample: Sample, applied: Command) -> dict[Tag[Any], float]:
        running = self._session.watching and sample.auto and self._lapse < _GRACE_PERIODS
        signals = self._session.config.actions
        return {
            dither.tag: dither.next(signals[i], applied[i]) if running else dither.rest()
            for i, dither in self._dithers.items()
        }

    def _record(self, when: datetime | float, sample: Sample, applied: Command) -> None:
        if self._log:
            try:
                self._log.add(when, [*sample.readings, *sample.disturbances], applied)
            except OSError as error:
                self._notices.say("log", f"the log misses rows: {error}")
            else:
                self._notices.clear("log")


def _numbers(values: Sequence[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]
