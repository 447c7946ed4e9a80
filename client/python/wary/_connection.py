"""The gRPC channel, and streams on which each answer has a deadline of its own."""

import queue
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from wary._api import MESSAGES, METHODS, SERVICE, Message
from wary.errors import Error

# The same as in proto/transport.h and client/client.cc, which give the reasons.
_CHANNEL_OPTIONS = (
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
)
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
        self.channel = (
            grpc.insecure_channel(server, _CHANNEL_OPTIONS)
            if credentials is None
            else grpc.secure_channel(server, credentials, _CHANNEL_OPTIONS)
        )
        self._methods = {name: self._bind(name) for name in METHODS}

    def start(self, method: str, request: Any, session_id: str, **options: Any) -> Any:
        """Returns what a generated stub would, and raises as it would. A proxy routes on the id."""
        route = ((_ROUTING_KEY, session_id.encode()[:_MAX_ID_BYTES]),) if session_id else ()
        return self._methods[method](request, metadata=self._metadata + route, **options)

    def call(self, method: str, request: Any, route: str = "", *, timed: bool = True) -> Message:
        """Returns the reply, or a list of the replies. `route` is for a request with no id."""
        session_id = getattr(request, "session_id", route)
        with self.explained():
            reply = self.start(method, request, session_id, timeout=self.timeout if timed else None)
            if not METHODS[method].server_streaming:
                return reply
            try:
                return list(reply)
            finally:
                reply.cancel()  # After Ctrl-C, gRPC's own thread would go on sending.

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns gRPC's exceptions into Error."""
        try:
            yield
        except grpc.RpcError as error:
            silent = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
            cut_by_proxy = error.code() in (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN)
            code = grpc.StatusCode.UNAVAILABLE if cut_by_proxy else error.code()
            source = f"server {self.server}: " if code in silent else ""
            raise Error(code, f"{source}{error.details()}") from None

    def _bind(self, name: str) -> Any:
        method = METHODS[name]
        sides = (method.client_streaming, method.server_streaming)
        bind = getattr(self.channel, "_".join("stream" if side else "unary" for side in sides))
        return bind(
            f"/{SERVICE}/{name}",
            MESSAGES[method.input_type[1:]].SerializeToString,
            MESSAGES[method.output_type[1:]].FromString,
        )


class Stream:
    """One Control stream, which waits for a server that is down. Not thread-safe.

    A gRPC deadline covers a whole stream, so a thread reads the replies into a queue, where each is
    awaited with its own.
    """

    def __init__(self, connection: Connection, session_id: str) -> None:
        self._server = connection.server
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        requests = iter(self._requests.get, None)
        call = connection.start("Control", requests, session_id, wait_for_ready=True)
        # Neither thread refers to this object, so dropping it ends them too.
        self.close = weakref.finalize(self, _hang_up, call, self._requests)
        threading.Thread(target=_read, args=(connection, call, self._replies), daemon=True).start()

    def exchange(self, request: Message, deadline: float) -> Message:
        """Returns the reply by that time.monotonic(). After any exception, close the stream."""
        self._requests.put(request)
        try:
            reply = self._replies.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            message = f"server {self._server} did not answer in time"
            raise Error(grpc.StatusCode.DEADLINE_EXCEEDED, message) from None
        if isinstance(reply, Error):
            raise reply
        return reply


def _read(connection: Connection, call: Any, replies: "queue.SimpleQueue[Message]") -> None:
    try:
        with connection.explained():
            for reply in call:
                replies.put(reply)
        replies.put(Error(grpc.StatusCode.UNAVAILABLE, "the server ended the stream"))
    except Error as error:
        replies.put(error)


def _hang_up(call: Any, requests: "queue.SimpleQueue[Message]") -> None:
    call.cancel()
    requests.put(None)
