"""The gRPC channel that a client's calls share, and its replacement when it falls silent.

It follows client/channels.cc and proto/transport.h, which give the reasons.
"""

import os
import re
import threading
import time
import weakref
from typing import Any

import grpc

from wary._api import MESSAGES, METHODS, SERVICE

_OPTIONS = (
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
)
_LOOPBACK = re.compile(r"(^|[:/])(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$", re.IGNORECASE)
_SILENT_DEADLINES = 3
_SHORTEST_SILENCE = 1.0


class Link:
    """One channel. gRPC closes it once neither this object nor any call refers to it."""

    def __init__(self, server: str, credentials: grpc.ChannelCredentials | None) -> None:
        proxied = "grpc_proxy" in os.environ and not _LOOPBACK.search(server)
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(proxied)))
        self.channel = (
            grpc.insecure_channel(server, options)
            if credentials is None
            else grpc.secure_channel(server, credentials, options)
        )
        self.methods = {name: self._bind(name) for name in METHODS}
        self.check_health = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        self.connected = False  # It has been heard since it last found no server.

    def _bind(self, name: str) -> Any:
        method = METHODS[name]
        sides = (method.client_streaming, method.server_streaming)
        bind = getattr(self.channel, "_".join("stream" if side else "unary" for side in sides))
        return bind(
            f"/{SERVICE}/{name}",
            MESSAGES[method.input_type[1:]].SerializeToString,
            MESSAGES[method.output_type[1:]].FromString,
        )


class Channels:
    """While calls go unanswered, fresh channels take turns with the last one that worked.

    Thread-safe.
    """

    def __init__(self, server: str, credentials: grpc.ChannelCredentials | None) -> None:
        self._server = server
        self._credentials = credentials
        self._lock = threading.Lock()
        self._open: weakref.WeakSet[Link] = weakref.WeakSet()
        self._closed = False
        self._in_doubt = False  # missed() has come since heard().
        self._silent_since: float | None = None
        self.current = self._proven = self._fresh()

    def heard(self, link: Link) -> None:
        """The server has answered, if only to refuse."""
        link.connected = True
        if self._in_doubt:
            with self._lock:
                self.current = self._proven = link
                self._silent_since = None
                self._in_doubt = False

    def missed(self, link: Link, start: float) -> None:
        """What was asked at that time.monotonic() has met its deadline, or found no server."""
        with self._lock:
            if self._closed or link is not self.current:
                return
            self._in_doubt = True
            if self._silent_since is None:
                self._silent_since = start
            now = time.monotonic()
            if now - self._silent_since < max(_SHORTEST_SILENCE, _SILENT_DEADLINES * (now - start)):
                return
            if self.current is not self._proven:
                self.current = self._proven  # For one call, as the silence goes on counting.
                return
            self.current = self._fresh()
            self._silent_since = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            links = list(self._open)
        for link in links:
            link.channel.close()

    def _fresh(self) -> Link:
        link = Link(self._server, self._credentials)
        self._open.add(link)
        return link
