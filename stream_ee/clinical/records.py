"""Records with named fields, which compiled code can read and change.

A dataclass declares the fields. Compiled code is given a NumPy structured array of them.

>>> from dataclasses import dataclass
>>> @dataclass
... class Pulse:
...     rate: float
...     regular: bool = True
>>> pulses = records(Pulse, [Pulse(72.0), Pulse(130.0, regular=False)])
>>> print(pulses[1].regular, pulses["rate"])
False [ 72. 130.]
"""

from collections.abc import Iterable
from dataclasses import astuple, fields
from functools import cache
from typing import Any, Protocol, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

_Record = TypeVar("_Record")
_Record_co = TypeVar("_Record_co", covariant=True)


class Records(Protocol[_Record_co]):
    """A position gives one record, and a field's name gives that field of them all."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, key: int | np.integer[Any]) -> _Record_co: ...
    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...


@cache
def dtype_of(kind: type) -> np.dtype[Any]:
    named = [(field.name, field.type) for field in fields(kind)]
    return np.dtype((np.record, np.dtype(named, align=True)))


def records(kind: type[_Record], items: Iterable[Any]) -> Records[_Record]:
    rows = [astuple(item) for item in items]
    return cast(Records[_Record], np.array(rows, dtype_of(cast(type, kind))))


def blank_records(kind: type[_Record], count: int) -> Records[_Record]:
    """With 0 in every field."""
    return cast(Records[_Record], np.zeros(count, dtype_of(cast(type, kind))))
