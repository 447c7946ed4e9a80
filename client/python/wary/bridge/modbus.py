"""Modbus TCP and RTU, through pymodbus. Each tag takes one request."""

import functools
import re
import threading
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusIOException

from wary.bridge.link import Link, bound_delivery, describe, host_and_port, require_in_time
from wary.bridge.settings import Fields
from wary.bridge.tags import NumberFormat, PlantError, Tag

# A unit that did not answer is left alone for so long. Its time-outs would hold up the others on
# its line, and RTU cannot tell a late answer from the answer to the next request.
_REST_SECONDS = 1.0
_READERS = {
    "holding": "read_holding_registers",
    "input": "read_input_registers",
    "coil": "read_coils",
    "discrete": "read_discrete_inputs",
}
_TYPES = ("int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64")
_LAYOUT_KEYS = ("unit", "word_order", "byte_order")
_SERIAL_KEYS = ("baud", "parity", "stop_bits")
_EXCEPTIONS = {
    1: "it does not support the function",
    2: "it has no such address",
    3: "it does not allow the value",
    4: "it has failed",
    6: "it is busy",
    10: "the gateway has no path to the unit",
    11: "the unit did not answer the gateway",
}


class Register(NamedTuple):
    unit: int
    table: str
    start: int
    form: NumberFormat  # bool in the tables of bits.
    low_word_first: bool
    low_byte_first: bool
    bit: int | None

    @property
    def size(self) -> int:
        return max(1, self.form.itemsize // 2)

    def pack(self, raw: float) -> list[int]:
        words = np.array([raw], self.form.newbyteorder(">")).view(">u2")
        return [int(word) for word in self._reorder(words)]

    def unpack(self, registers: Sequence[int]) -> float:
        words = self._reorder(np.array(registers, ">u2"))
        value = np.frombuffer(words.tobytes(), self.form.newbyteorder(">"))[0]
        return float(value if self.bit is None else int(value) >> self.bit & 1)

    def _reorder(self, words: Any) -> Any:
        words = words[::-1] if self.low_word_first else words
        return words.byteswap() if self.low_byte_first else words


class ModbusLink(Link[Register]):
    SOURCE_KEYS = (*_LAYOUT_KEYS, "timeout_seconds", *_SERIAL_KEYS)
    FORMAT_KEYS = ("type", *_LAYOUT_KEYS)
    TAG_KEYS = (*FORMAT_KEYS, "bit")

    def __init__(self, source: Fields) -> None:
        super().__init__(source)
        timeout = source["timeout_seconds"].positive(60) if "timeout_seconds" in source else 1.0
        self._client: ModbusTcpClient | ModbusSerialClient
        if "://" in self.name:
            for key in _SERIAL_KEYS:
                if key in source:
                    raise source[key].error("is only for a serial port")
            host, port = host_and_port(source["address"], 502)
            self._client = ModbusTcpClient(host, port=port, timeout=timeout, retries=0)
        else:
            self.exclusive = True
            parities = ("even", "odd", "none")
            parity = source["parity"].choice(parities) if "parity" in source else "even"
            self._client = ModbusSerialClient(
                self.name if re.fullmatch(r"COM\d+", self.name) else str(source["address"].path()),
                baudrate=source["baud"].whole(50, 10**7) if "baud" in source else 19200,
                parity=parity[0].upper(),
                stopbits=source["stop_bits"].whole(1, 2) if "stop_bits" in source else 1,
                timeout=timeout,
                retries=0,
            )
        self._line = threading.Lock()
        self._resting: dict[int, float] = {}  # Until that time.monotonic().

    def number_format(self, tag: Tag[Register]) -> NumberFormat:
        if tag.point.table not in ("holding", "coil") or tag.point.bit is not None:
            raise PlantError("cannot be written: only a coil or a whole holding register can")
        return tag.point.form

    def _locate(self, fields: Fields) -> tuple[Register, Iterable[Hashable]]:
        address = fields["address"]
        match = re.fullmatch(rf"({'|'.join(_READERS)}):([0-9]{{1,5}})", address.text().lower())
        if not match:
            raise address.error(
                f"is {address.text()!r}, but must be holding:N, input:N, coil:N or discrete:N, "
                "where N counts from 0: a manual's 40001 is holding:0, and its 30001 is input:0"
            )
        table, start = match[1], int(match[2])
        fields.inherit(self.source, _LAYOUT_KEYS)
        form = fields["type"].choice(_TYPES) if "type" in fields else "int16"
        if table in ("coil", "discrete"):
            form = "bool"
        if "bit" in fields and "int" not in form:
            raise fields["bit"].error("is only for a register that holds a whole number")
        low_first = [
            key in fields and fields[key].choice(("big", "little")) == "little"
            for key in ("word_order", "byte_order")
        ]
        # Unit 0 is a broadcast on a serial line, whereas many TCP devices answer to it.
        least_unit = 0 if isinstance(self._client, ModbusTcpClient) else 1
        register = Register(
            fields["unit"].whole(least_unit, 255) if "unit" in fields else 1,
            table,
            start,
            np.dtype(form),
            low_first[0],
            low_first[1],
            fields["bit"].whole(0, 8 * np.dtype(form).itemsize - 1) if "bit" in fields else None,
        )
        if start + register.size > 1 << 16:
            raise address.error("goes beyond 65535, the last address")
        return register, [(register.unit, table, start + i) for i in range(register.size)]

    def _connect(self) -> None:
        with self._line:
            self._reopen()

    def _reopen(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]
        if not self._client.connect():
            raise ConnectionError(
                "nothing accepts a connection there"
                if isinstance(self._client, ModbusTcpClient)
                else "the port is absent, forbidden or in use, or refuses these settings"
            )
        if isinstance(self._client, ModbusTcpClient) and self._client.socket:
            bound_delivery(self._client.socket)

    def _disconnect(self) -> None:
        with self._line:
            self._client.close()  # type: ignore[no-untyped-call]

    def _read(self, wanted: Sequence[Tag[Register]]) -> Sequence[float | PlantError]:
        return [self._read_one(tag.point) for tag in wanted]

    def _read_one(self, register: Register) -> float | PlantError:
        try:
            reply = self._ask(_READERS[register.table], register, np.inf, count=register.size)
        except PlantError as error:
            return error
        if register.form.kind == "b" and reply.bits:
            return float(reply.bits[0])
        if len(reply.registers) != register.size:
            return PlantError("got an answer of the wrong length")
        return register.unpack(reply.registers)

    def _write(
        self, raws: Mapping[Tag[Register], float], expires: float
    ) -> dict[Tag[Register], PlantError]:
        failures = {}
        for tag, raw in raws.items():
            register = tag.point
            try:
                if register.table == "coil":
                    self._ask("write_coil", register, expires, value=bool(raw))
                elif register.size == 1:
                    self._ask("write_register", register, expires, value=register.pack(raw)[0])
                else:
                    self._ask("write_registers", register, expires, values=register.pack(raw))
            except PlantError as error:
                failures[tag] = error
        return failures

    def _ask(self, function: str, register: Register, expires: float, **arguments: Any) -> Any:
        silent = PlantError(f"got no answer from unit {register.unit}")
        with self._line:
            self._require_connection()
            if time.monotonic() < self._resting.get(register.unit, 0):
                raise silent
            require_in_time(expires)
            request = functools.partial(
                getattr(self._client, function),
                register.start,
                device_id=register.unit,
                **arguments,
            )
            try:
                try:
                    reply = request()
                except (ConnectionException, OSError):
                    if function not in _READERS.values():
                        raise
                    self._reopen()  # Many devices hang up on a connection that has been idle.
                    reply = request()
            except ModbusIOException:
                self._resting[register.unit] = time.monotonic() + _REST_SECONDS
                if isinstance(self._client, ModbusTcpClient):
                    self._lose(f"unit {register.unit} did not answer in time")
                raise silent from None
            except Exception as error:  # pyserial lets those of termios through.
                raise self._lose(f"the connection broke: {describe(error)}") from None
        if reply.isError():
            code = reply.exception_code
            raise PlantError(f"was refused by the device: {_EXCEPTIONS.get(code, f'code {code}')}")
        return reply
