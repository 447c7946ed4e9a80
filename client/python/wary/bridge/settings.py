"""The values of a YAML file, each of which knows its place, so that an error can name it.

A scalar is kept as text until its key says what it is. YAML's own guesses would make False of a
topic named `off`, and text of `1e-3`.
"""

import difflib
import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

_MAX_BYTES = 4 << 20
_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"


class SetupError(Exception):
    """The file is wrong, or does not fit its session or its plant."""


@dataclass(frozen=True)
class Value:
    """A scalar, a list or a mapping. Each way to read it raises SetupError if it is not that."""

    node: yaml.Node
    file: Path
    name: str

    @classmethod
    def load(cls, file: Path) -> "Value":
        try:
            with file.open("rb") as stream:
                data = stream.read(_MAX_BYTES + 1)
            if len(data) > _MAX_BYTES:
                raise SetupError(f"{file} is longer than the limit of {_MAX_BYTES} bytes")
            node = yaml.compose(data, yaml.SafeLoader)
        except OSError as error:
            raise SetupError(f"{file}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, (error.context, error.problem)))
            raise SetupError(f"{file}:{line}: this is not YAML: {cause}") from None
        except yaml.YAMLError:
            raise SetupError(f"{file} is not text in UTF-8 or UTF-16") from None
        except RecursionError:
            raise SetupError(f"{file} is nested too deeply") from None
        if node is None:
            raise SetupError(f"{file} is empty")
        return cls(node, file, "")

    def error(self, complaint: str) -> SetupError:
        line = self.node.start_mark.line + 1
        return SetupError(f"{self.file}:{line}: {self.name or 'the file'} {complaint}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("must be one value, not a list or a mapping")
        if self.node.tag == _NULL or not self.node.value:
            raise self.error("has no value")
        if not self.node.value.isprintable():
            raise self.error("has a line break or a control character in it")
        return str(self.node.value)

    def number(self) -> float:
        try:
            number = float(self.text())
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.error(f"is {self.text()!r}, but must be a number")
        return number

    def positive(self, most: float = 1e9) -> float:
        if not 0 < self.number() <= most:
            raise self.error(f"is {self.text()}, but must be above 0 and at most {most:g}")
        return self.number()

    def whole(self, least: int, most: int) -> int:
        if not (self.number().is_integer() and least <= self.number() <= most):
            raise self.error(f"is {self.text()}, but must be a whole number from {least} to {most}")
        return int(self.number())

    def choice(self, words: Collection[str]) -> str:
        if self.text().lower() not in words:
            raise self.error(f"is {self.text()!r}, but must be one of {', '.join(words)}")
        return self.text().lower()

    def flag(self) -> bool:
        return self.choice(("true", "false")) == "true"

    def path(self) -> Path:
        """A relative path starts at the YAML file's folder."""
        return self.file.absolute().parent / self.text()

    def contents(self) -> bytes:
        """Of the file that it names."""
        try:
            with self.path().open("rb") as stream:
                return stream.read(_MAX_BYTES)
        except OSError as error:
            raise self.error(f"cannot be read: {self.path()}: {error.strerror}") from None

    def existing_path(self) -> str:
        self.contents()
        return str(self.path())

    def items(self) -> list["Value"]:
        if not self.is_list or not self.node.value:
            raise self.error("must be a list, with something in it")
        return [Value(n, self.file, f"{self.name}[{i}]") for i, n in enumerate(self.node.value)]

    def pair(self) -> tuple[float, float]:
        numbers = [item.number() for item in self.items()] if self.is_list else []
        if len(numbers) != 2 or numbers[0] == numbers[1]:
            raise self.error("must be two different numbers, such as [0, 100]")
        return numbers[0], numbers[1]

    def entries(self, merging: tuple[yaml.Node, ...] = ()) -> dict[str, "Value"]:
        """Of a mapping with any keys, after YAML's `<<` merges."""
        if not self.is_mapping or self.node in merging:
            raise self.error("must be a mapping of keys to values")
        merged: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for key_node, node in self.node.value:
            if key_node.tag == _MERGE:
                for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                    other = Value(part, self.file, self.name)
                    merged = other.entries((*merging, self.node)) | merged
                continue
            key = Value(key_node, self.file, f"a key of {self.name or 'the file'}").text()
            if key in own:
                raise Value(key_node, self.file, self.name).error(f"has the key {key!r} twice")
            own[key] = Value(node, self.file, f"{self.name}.{key}" if self.name else key)
        if not merged and not own:
            raise self.error("has nothing in it")
        return merged | own

    def fields(self, keys: Collection[str]) -> "Fields":
        """Of a mapping with only these keys, in any letter case."""
        fields = Fields(self)
        for key, value in self.entries().items():
            place = Value(value.node, self.file, self.name)
            if key.lower() not in keys:
                near = difflib.get_close_matches(key.lower(), keys, n=1)
                hint = f"did you mean {near[0]}? The" if near else "the"
                raise place.error(f"has the unknown key {key!r}; {hint} keys are {', '.join(keys)}")
            if key.lower() in fields:
                raise place.error(f"has the key {key!r} twice")
            fields[key.lower()] = value
        return fields

    def addressed(self, keys: Collection[str]) -> "Fields":
        """Of an address alone, or of a mapping with `address` and any of these keys."""
        fields = self.fields(("address", *keys)) if self.is_mapping else Fields(self, address=self)
        if fields["address"].text().lower() in ("true", "false"):
            raise fields["address"].error("must be an address, not true or false")
        return fields


class Fields(dict[str, Value]):
    """A mapping's values. To look up a key that is absent raises SetupError."""

    def __init__(self, whole: Value, **values: Value) -> None:
        super().__init__(values)
        self.whole = whole

    def __missing__(self, key: str) -> Value:
        raise self.whole.error(f"lacks the key {key}")

    def inherit(self, other: "Fields", keys: Collection[str]) -> None:
        self.update({key: other[key] for key in keys if key in other and key not in self})

    def together(self, *keys: str) -> bool:
        """Whether it has these keys, of which it must have all or none."""
        if 0 < sum(key in self for key in keys) < len(keys):
            raise self.whole.error(f"must have {' and '.join(keys)} together")
        return keys[0] in self

    def login(self) -> tuple[str, str | None] | None:
        """The user's name and password, if any. No error repeats the password."""
        if "password_file" in self and "password_env" in self:
            raise self.whole.error("must have password_file or password_env, not both")
        password = None
        if file := self.get("password_file"):
            try:
                password = file.contents().decode("utf-8-sig").rstrip("\r\n")
            except UnicodeDecodeError:
                raise file.error("names a file that is not text in UTF-8") from None
        elif variable := self.get("password_env"):
            password = os.environ.get(variable.text())
            if password is None:
                raise variable.error(
                    "must name a variable of the environment, but none is so named"
                )
        if password is None and "username" not in self:
            return None
        return self["username"].text(), password


LOGIN_KEYS = ("username", "password_file", "password_env")
