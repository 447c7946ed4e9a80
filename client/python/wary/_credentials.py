"""Certificates, keys and tokens, read as the C++ client reads them."""

import codecs
import os
import re
from pathlib import Path

import grpc

File = str | os.PathLike[str]

_MAX_PEM_BYTES = 4 << 20
_MAX_TOKEN_BYTES = 4096


def tls_credentials(
    tls: bool, ca: File | None, cert: File | None, key: File | None
) -> grpc.ChannelCredentials | None:
    """Returns None if nothing asks for TLS."""
    if (cert is None) != (key is None):
        raise ValueError("a client certificate and its key must be given together")
    if not tls and ca is None and cert is None:
        return None
    return grpc.ssl_channel_credentials(_read_pem(ca), _read_pem(key), _read_pem(cert))


def token_metadata(file: File | None) -> tuple[tuple[str, str], ...]:
    """The header for the token in the file, else in $WARY_TOKEN. No error repeats the token."""
    if file is not None:
        text = _read(file, _MAX_TOKEN_BYTES)
    elif "WARY_TOKEN" in os.environ:
        text = os.fsencode(os.environ["WARY_TOKEN"])
    else:
        return ()
    token = text.removeprefix(codecs.BOM_UTF8).strip()
    if not re.fullmatch(rb"[!-~]+", token):
        raise ValueError(
            f"{file or 'WARY_TOKEN'} must hold one token of printable ASCII characters, "
            "without spaces"
        )
    return (("authorization", f"Bearer {token.decode()}"),)


def _read_pem(file: File | None) -> bytes | None:
    if file is None:
        return None
    text = _read(file, _MAX_PEM_BYTES)
    if b"-----BEGIN " not in text:
        raise ValueError(f"{file} is not a PEM file")
    return text


def _read(file: File, max_bytes: int) -> bytes:
    with Path(file).open("rb") as stream:
        text = stream.read(max_bytes + 1)
    if len(text) > max_bytes:
        raise ValueError(f"{file} is longer than the limit of {max_bytes} bytes")
    return text
