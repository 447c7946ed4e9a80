"""The one exception for whatever a server refuses or fails to answer."""

import grpc


class Error(Exception):
    """Match on `code`; the message is for people."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"
