"""Calls to a server, and streams on which each answer has a deadline of its own."""

import queue
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from wary._api import METHODS, Message
from wary._channels import Channels, Link
from wary._watchdog import Watchdog
from wary.errors import Error

_SILENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_ROUTING_KEY = "wary-session-bin"
_MAX_ID_BYTES = 128
_MAX_SECONDS = 1e9


def check_seconds(name: str, seconds: float) -> float:
    if not 0 < seconds <= _MAX_SECONDS:
        raise ValueError(f"{name} is {seconds}, but it must be above 0 and at most 1e9 seconds")
    return seconds


class Connection:
    """Calls the service's methods by name. Thread-safe."""

    def __init__(
        self,
        server: str,
        timeout: float,
        credentials: grpc.ChannelCredentials | None,
        metadata: tuple[tuple[str, str], ...],
    ) -> None:
        self.server = server
        self.timeout = check_seconds("timeout", timeout)
        self._metadata = metadata
        self.channels = Channels(server, credentials)
        self.watchdog = Watchdog()

    def metadata(self, session_id: str) -> tuple[tuple[str, str | bytes], ...]:
        """A proxy routes on the id."""
        route = ((_ROUTING_KEY, session_id.encode()[:_MAX_ID_BYTES]),) if session_id else ()
        return self._metadata + route

    def call(self, method: str, request: Any, route: str = "", *, timed: bool = True) -> Message:
        """Returns the reply, or a list of the replies. `route` is for a request with no id."""
        metadata = self.metadata(getattr(request, "session_id", route))
        timeout = self.timeout if timed else None
        with self.asking(self.channels.current) as link:
            reply = link.methods[method](request, metadata=metadata, timeout=timeout)
            if not METHODS[method].server_streaming:
                return reply
            try:
                return list(reply)
            finally:
                reply.cancel()  # After Ctrl-C, gRPC's own thread would go on sending.

    def await_connection(self, session_id: str, deadline: float) -> None:
        """Returns by that time.monotonic(). It asks for health, as any answer will do."""
        if self.channels.current.connected:
            return
        options = {"metadata": self.metadata(session_id), "wait_for_ready": True}
        try:
            with self.asking(self.channels.current) as link:
                link.check_health(b"", timeout=max(0, deadline - time.monotonic()), **options)
        except Error as error:
            if error.code in _SILENT:
                raise

    @contextmanager
    def asking(self, link: Link) -> Iterator[Link]:
        """Around one call: turns gRPC's exceptions into Error, and tells the channels."""
        start = time.monotonic()
        try:
            yield link
        except grpc.RpcError as failure:
            raise self.failed(link, start, failure) from None
        self.channels.heard(link)

    def failed(self, link: Link, start: float, failure: grpc.RpcError) -> Error:
        cut_by_proxy = failure.code() in (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN)
        code = grpc.StatusCode.UNAVAILABLE if cut_by_proxy else failure.code()
        if code not in _SILENT:
            self.channels.heard(link)
            return Error(code, failure.details())
        if code is grpc.StatusCode.UNAVAILABLE:
            link.connected = False
        self.channels.missed(link, start)
        return Error(code, f"server {self.server}: {failure.details()}")


class Stream:
    """One Control stream, which waits for a server that is down. Not thread-safe.

    A gRPC deadline covers a whole stream, so a watchdog cancels the call if a reply misses its own.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        self._connection = connection
        self._link = connection.channels.current
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        requests = iter(self._requests.get, None)
        metadata = connection.metadata(session_id)
        self._call = self._link.methods["Control"](requests, metadata=metadata, wait_for_ready=True)
        # gRPC's threads do not refer to this object, so dropping it ends them too.
        self.close = weakref.finalize(self, _hang_up, self._call, self._requests)

    def exchange(self, request: Message, deadline: float) -> Message:
        """Returns the reply by that time.monotonic(). After any exception, close the stream."""
        start, watchdog = time.monotonic(), self._connection.watchdog
        reply: Message | grpc.RpcError | None
        watchdog.watch(self._call, deadline)
        try:
            self._requests.put(request)
            reply = next(self._call, None)
        except grpc.RpcError as failure:
            reply = failure
        finally:
            in_time = watchdog.release(self._call)
        if not in_time:
            self._connection.channels.missed(self._link, start)
            message = f"server {self._connection.server} did not answer in time"
            raise Error(grpc.StatusCode.DEADLINE_EXCEEDED, message)
        if reply is None:
            raise Error(grpc.StatusCode.UNAVAILABLE, "the server ended the stream")
        if isinstance(reply, grpc.RpcError):
            raise self._connection.failed(self._link, start, reply)
        self._connection.channels.heard(self._link)
        return reply


def _hang_up(call: Any, requests: "queue.SimpleQueue[Message]") -> None:
    call.cancel()
    requests.put(None)
