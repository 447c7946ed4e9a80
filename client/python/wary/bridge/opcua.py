"""OPC UA, through asyncua. A period's tags are read in one request, and never from a cache."""

import asyncio
import threading
from collections.abc import Coroutine, Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple, TypeVar

import numpy as np
from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.uaerrors import UaError
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from wary.bridge.link import (
    CONNECT_SECONDS,
    Link,
    bound_delivery,
    describe,
    host_and_port,
    require_in_time,
)
from wary.bridge.settings import LOGIN_KEYS, Fields, Value
from wary.bridge.tags import NumberFormat, PlantError, Tag

Result = TypeVar("Result")

# A controller allows few sessions, so that of a bridge that was killed must not linger.
_SESSION_MILLISECONDS = 10_000
_MODES = {
    "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt,
    "sign": ua.MessageSecurityMode.Sign,
}
_POLICIES: dict[str, type[security_policies.SecurityPolicy]] = {
    "basic256sha256": security_policies.SecurityPolicyBasic256Sha256,
    "aes128_sha256_rsaoaep": security_policies.SecurityPolicyAes128Sha256RsaOaep,
    "aes256_sha256_rsapss": security_policies.SecurityPolicyAes256Sha256RsaPss,
}
_FORMATS = {
    "Boolean": "bool",
    "SByte": "int8",
    "Byte": "uint8",
    "Float": "float32",
    "Double": "float64",
    **{
        f"{sign}Int{bits}": f"{sign.lower()}int{bits}"
        for sign in ("", "U")
        for bits in (16, 32, 64)
    },
}
_SECURITY_KEYS = ("security", "policy", "cert", "key", "server_cert")
_WRITABLE = 1 << ua.AccessLevel.CurrentWrite


class Node(NamedTuple):
    namespace: str  # Its URI, if the address gave that instead of an index.
    id: ua.NodeId


class _Security:
    """The server is known by its own certificate, so it is that one or none."""

    def __init__(self, source: Fields) -> None:
        self._mode = _MODES[
            source["security"].choice(_MODES) if "security" in source else "sign_and_encrypt"
        ]
        self._policy = _POLICIES[
            source["policy"].choice(_POLICIES) if "policy" in source else "basic256sha256"
        ]
        self._own, self._server = _certificate(source["cert"]), _certificate(source["server_cert"])
        key = source["key"].contents()
        load = (
            serialization.load_pem_private_key
            if _is_pem(key)
            else serialization.load_der_private_key
        )
        try:
            self._key = load(key, None)
        except (TypeError, ValueError):
            raise source["key"].error("must be a PEM or DER key that is not encrypted") from None
        if self._key.public_key() != self._own.public_key():
            raise source["key"].error("is not the key of cert")
        try:
            names = self._own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            self._uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        except (x509.ExtensionNotFound, IndexError):
            raise source["cert"].error("must have a URI as a subject alternative name") from None

    async def apply(self, client: Client) -> None:
        for name, certificate in ("cert", self._own), ("server_cert", self._server):
            start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
            if not start <= datetime.now(timezone.utc) <= end:
                raise ConnectionError(f"{name} is valid only from {start:%F} to {end:%F}")
        der = serialization.Encoding.DER
        key = self._key.private_bytes(
            der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        client.application_uri = self._uri
        own, server = self._own.public_bytes(der), self._server.public_bytes(der)
        await client.set_security(self._policy, own, key, None, server, self._mode)


class OpcUaLink(Link[Node]):
    SOURCE_KEYS = (*LOGIN_KEYS, *_SECURITY_KEYS, "timeout_seconds")
    TAG_KEYS = ("max_age_seconds",)

    def __init__(self, source: Fields) -> None:
        super().__init__(source)
        if not host_and_port(source["address"], 0, with_path=True)[1]:
            raise source["address"].error("lacks the port, which is usually 4840")
        self._timeout = source["timeout_seconds"].positive(60) if "timeout_seconds" in source else 1
        self._login = source.login()
        secure = any(key in source for key in _SECURITY_KEYS)
        self._security = _Security(source) if secure else None
        self._events = asyncio.new_event_loop()
        self._client = Client(self.name)
        self._namespaces: list[str] = []
        self._types: dict[Node, ua.VariantType] = {}  # Of those known to be writable.

    def start(self) -> None:
        threading.Thread(target=self._events.run_forever, daemon=True).start()
        super().start()

    def number_format(self, tag: Tag[Node]) -> NumberFormat:
        return np.dtype(_FORMATS[self._type(tag.point).name])

    def _locate(self, fields: Fields) -> tuple[Node, Iterable[Hashable]]:
        address = fields["address"]
        first, _, rest = address.text().partition(";")
        namespace = first.removeprefix("nsu=") if first.startswith("nsu=") else ""
        try:
            node = Node(namespace, ua.NodeId.from_string(rest if namespace else address.text()))
        except UaError:
            raise address.error(
                f"is {address.text()!r}, but must be a node id, such as ns=2;s=Oven.Kelvin"
            ) from None
        return node, [node]

    def _connect(self) -> None:
        asyncio.run_coroutine_threadsafe(self._open(), self._events).result()

    def _disconnect(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut(), self._events).result()

    async def _open(self) -> None:
        self._types = {}
        seconds = max(self._timeout, CONNECT_SECONDS)
        self._client = client = Client(self.name, seconds, watchdog_intervall=seconds)
        client.name = client.description = "wary-bridge"
        client.session_timeout = _SESSION_MILLISECONDS
        if self._security:
            await self._security.apply(client)
        if self._login:
            client.set_user(self._login[0])
            client.set_password(self._login[1] or "")
        try:
            await client.connect()
        except (UaError, ConnectionError, asyncio.TimeoutError) as error:
            if isinstance(error, ConnectionRefusedError):
                raise
            hint = (
                "server_cert must be the server's own, and the server must trust cert"
                if self._security
                else "the server may want a login, or cert, key and server_cert"
            )
            raise ConnectionError(f"{describe(error)}; {hint}") from None
        protocol: Any = client.uaclient.protocol
        bound_delivery(protocol.transport.get_extra_info("socket"))
        self._namespaces = await client.get_namespace_array()

    async def _shut(self) -> None:
        if not self._closing.is_set():
            self._client.disconnect_socket()  # To say goodbye to a silent server would take time.
        await asyncio.wait_for(self._client.disconnect(), CONNECT_SECONDS)

    def _run(self, request: Coroutine[Any, Any, Result]) -> Result:
        timed = asyncio.wait_for(request, self._timeout)
        try:
            return asyncio.run_coroutine_threadsafe(timed, self._events).result()
        except PlantError:
            raise
        except Exception as error:  # asyncua raises plain ones too.
            raise self._lose(f"a request failed: {describe(error)}") from None

    def _resolve(self, node: Node) -> ua.NodeId:
        """A namespace that the server lacks gives the null node, of which it knows nothing."""
        if not node.namespace:
            return node.id
        if node.namespace not in self._namespaces:
            return ua.NodeId()
        index = ua.Int16(self._namespaces.index(node.namespace))
        return ua.NodeId(node.id.Identifier, index)

    async def _fetch(self, nodes: Iterable[Node], attribute: AttributeIds) -> list[ua.DataValue]:
        request = ua.ReadParameters(MaxAge=0, TimestampsToReturn=ua.TimestampsToReturn.Source)
        request.NodesToRead = [ua.ReadValueId(self._resolve(node), attribute) for node in nodes]
        results = await self._client.uaclient.read(request)
        if len(results) != len(request.NodesToRead):
            raise PlantError("got an answer of the wrong length")
        return results

    def _read(self, wanted: Sequence[Tag[Node]]) -> Sequence[float | PlantError]:
        results = self._run(self._fetch([tag.point for tag in wanted], AttributeIds.Value))
        return list(map(_raw, wanted, results))

    def _type(self, node: Node) -> ua.VariantType:
        types = self._types
        if node not in types:
            self._require_connection()
            types[node] = self._run(self._fetch_type(node))
        return types[node]

    async def _fetch_type(self, node: Node) -> ua.VariantType:
        [access] = await self._fetch([node], AttributeIds.UserAccessLevel)
        if fault := _fault(access.StatusCode):
            raise fault
        if not (access.Value and access.Value.Value & _WRITABLE):
            raise PlantError("may not be written by this user")
        kind = await self._client.get_node(self._resolve(node)).read_data_type_as_variant_type()
        if kind.name not in _FORMATS:
            raise PlantError(f"is a {kind.name}, but must be a number of one type")
        return kind

    def _write(
        self, raws: Mapping[Tag[Node], float], expires: float
    ) -> dict[Tag[Node], PlantError]:
        request = ua.WriteParameters()
        for tag, raw in raws.items():
            value = self.number_format(tag).type(raw).item()
            # Many controllers refuse a value that comes with a time or a status.
            data = ua.DataValue(ua.Variant(value, self._type(tag.point)), None)
            request.NodesToWrite.append(
                ua.WriteValue(self._resolve(tag.point), AttributeIds.Value, Value=data)
            )

        async def send() -> dict[Tag[Node], PlantError]:
            require_in_time(expires)
            codes = zip(raws, await self._client.uaclient.write(request), strict=True)
            return {tag: fault for tag, code in codes if (fault := _fault(code))}

        return self._run(send())


def _fault(code: ua.StatusCode | None) -> PlantError | None:
    """An uncertain status is not good enough."""
    return None if code is None or code.is_good() else PlantError(f"has the status {code.name}")


def _raw(tag: Tag[Node], result: ua.DataValue) -> float | PlantError:
    if fault := _fault(result.StatusCode):
        return fault
    value = result.Value.Value if result.Value else None
    if not isinstance(value, int | float):
        return PlantError("is not a number")
    if tag.max_age:
        if result.SourceTimestamp is None:
            return PlantError("has no source time, which max_age_seconds needs")
        if abs(datetime.now(timezone.utc) - result.SourceTimestamp).total_seconds() > tag.max_age:
            return PlantError(f"is stale: its time is more than {tag.max_age:g} s from now")
    return float(value)


def _is_pem(data: bytes) -> bool:
    return b"-----BEGIN " in data


def _certificate(file: Value) -> x509.Certificate:
    data = file.contents()
    try:
        load = x509.load_pem_x509_certificate if _is_pem(data) else x509.load_der_x509_certificate
        return load(data)
    except ValueError:
        raise file.error("must be a PEM or DER certificate") from None
