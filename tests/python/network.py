"""A network on loopback that can be made to fail: a relay, a web proxy and a name server."""

import contextlib
import socket
import struct
import threading


def _in_background(work, *arguments):
    def run():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()


class Relay:
    """Stands between a client and the server."""

    def __init__(self, server, host="127.0.0.1", port=0):
        self.lose = None  # "request" or "reply": it hangs up in place of the next one.
        self.connections = 0
        self.silent = 0  # That many of the first connections pass nothing, and stay open.
        self._server = ("127.0.0.1", int(server.address.rpartition(":")[2]))
        self._sockets = [socket.create_server((host, port))]
        self.port = self._sockets[0].getsockname()[1]
        self.address = f"{host}:{self.port}"
        _in_background(self._accept)

    def close(self):
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        while True:
            near, _ = self._sockets[0].accept()
            far = socket.create_connection(self._server)
            self._sockets += near, far
            self.connections += 1
            for way in (near, far, "request"), (far, near, "reply"):
                _in_background(self._copy, self.connections, *way)

    def _copy(self, number, source, sink, carries):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            if self.lose == carries and len(data) > 35:  # HTTP/2's own frames are shorter.
                self.lose = None
                break
            if number > self.silent:
                sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)
        source.shutdown(socket.SHUT_RDWR)


class WebProxy:
    """Notes each request, and forbids it."""

    def __init__(self):
        self.requests = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        _in_background(self._serve)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        while True:
            with self._listener.accept()[0] as asker:
                if request := asker.recv(4096):
                    self.requests.append(request.decode().partition(" HTTP/")[0])
                    asker.sendall(b"HTTP/1.0 403 Forbidden\r\n\r\n")


class NameServer:
    """Gives every name the IPv4 address `host`, or says nothing while that is None."""

    def __init__(self, host="127.0.0.1"):
        self.host = host
        self.code = 0  # A DNS error to answer with, such as 3 for "no such name".
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        _in_background(self._serve)

    def close(self):
        self._socket.close()

    def _serve(self):
        while True:
            query, asker = self._socket.recvfrom(4096)
            if (host := self.host) is None:
                continue
            question = query[12 : query.index(0, 12) + 5]
            found = question.endswith(b"\0\1\0\1") and not self.code  # Type A, class IN.
            header = query[:2] + struct.pack("!5H", 0x8180 | self.code, 1, found, 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(host)
            self._socket.sendto(header + question + record * found, asker)
