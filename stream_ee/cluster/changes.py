"""A change to the store as a line of text: the method's name, and its arguments in JSON."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import from_json, to_json

_CONFIG = ConfigDict(val_json_bytes="base64")


def encode(change: partial[Any]) -> bytes:
    assert not change.keywords
    return b"%s %s" % (_name(change.func), to_json(change.args, bytes_mode="base64"))


class Changes:
    """The methods that a record in the log may call. No other can be reached through it."""

    def __init__(self, methods: Iterable[Callable[..., Any]]) -> None:
        self._methods: dict[bytes, Any] = {_name(method): method for method in methods}
        self._checked: dict[bytes, TypeAdapter[Any]] = {
            name: TypeAdapter(method, config=_CONFIG) for name, method in self._methods.items()
        }

    def make(self, line: bytes) -> Any:
        """Check the arguments against the method's annotations, and call it."""
        name, _, arguments = line.partition(b" ")
        return self._checked[name].validate_json(arguments)

    def decode(self, line: bytes) -> partial[Any]:
        """For passing a change on. Its arguments are left as plain JSON values."""
        name, _, arguments = line.partition(b" ")
        return partial(self._methods[name], *from_json(arguments))


def is_call_of(line: bytes, *methods: Callable[..., Any]) -> bool:
    return line.startswith(tuple(_name(method) + b" " for method in methods))


def _name(method: Callable[..., Any]) -> bytes:
    return method.__qualname__.encode()
