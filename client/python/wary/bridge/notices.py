"""Tells the log what has changed, without flooding it from a loop that runs ten times a second."""

import logging
import time
from collections.abc import Hashable

LOG = logging.getLogger("wary.bridge")
_QUIET_SECONDS = 10


class Notices:
    """A subject's notice is logged when it changes, but no warning twice in a short while."""

    def __init__(self, speaker: str) -> None:
        self._speaker = speaker
        self._standing: dict[Hashable, str] = {}
        self._warned: dict[str, float] = {}

    def say(self, subject: Hashable, text: str, level: int = logging.WARNING) -> None:
        if self._standing.get(subject) == text:
            return
        if level >= logging.WARNING:
            now = time.monotonic()
            self._warned = {t: at for t, at in self._warned.items() if now - at < _QUIET_SECONDS}
            if text in self._warned:
                return
            self._warned[text] = now
        self._standing[subject] = text
        LOG.log(level, "%s: %s", self._speaker, text)

    def clear(self, subject: Hashable) -> None:
        self._standing.pop(subject, None)
