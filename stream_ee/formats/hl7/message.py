r"""Splits an HL7 v2 message into its segments and fields.

A field is split further only when it is asked for. `hl7.parse` builds every part at once, which
takes longer than all the rest of the daemon's work on a message.

>>> message = Hl7Message("MSH|^~\\&|LAB||||||ORU^R01|7|P|2.5\rPID|||1042^^^GENERAL^MR")
>>> message.header.get(9, 2), message.segments[1].get(3, 4)
('R01', 'GENERAL')
"""

import re
from collections.abc import Iterator
from typing import Self

from stream_ee.clinical.channel import Refusal

SEPARATORS = "|^~\\&"
MAX_BYTES = 2**20
MAX_SEGMENTS = 5000
UNREADABLE = "\ufffd"
"""Stands for a byte that the message's encoding does not have."""

_NULL = '""'
_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{4})[^\w\s]?\1")
_LINE = re.compile(r"[^\r\n]+")
_CHARACTER_SET = re.compile(rb"[^\r\n]*\W(?:(?:ISO.?)?8859[/-](1|2|5|7|9|15)|UTF-8)\b")
# A message begins a line, or an MLLP frame that a logger has kept.
_START = re.compile(rb"(?:^|(?<=[\r\n\x0b])|(?<=\xef\xbb\xbf))[ \t]*MSH[^\w\s]")


class Segment:
    """One line of a message. Fields and components are numbered from 1, as in the standard."""

    __slots__ = "_fields", "encoding", "name", "separators"

    def __init__(self, text: str, separators: str = SEPARATORS, encoding: str = "utf-8") -> None:
        self._fields, self.separators = text.split(separators[0]), separators
        self.encoding = encoding
        self.name = self._fields[0].strip()
        if self.name == "MSH":
            self._fields.insert(1, separators[0])

    @property
    def size(self) -> int:
        return len(self._fields)

    def raw(self, field: int) -> str:
        return self._fields[field] if field < len(self._fields) else ""

    def get(self, field: int, component: int = 1) -> str:
        """The text of a component in the field's first repetition, or "" if there is none."""
        text = self.raw(field)
        if not text or (component == 1 and text.isalnum()):
            return text
        return self.components(field, component)[-1]

    def components(self, field: int, count: int) -> list[str]:
        """The first `count` components of the field's first repetition."""
        return self._split(self.raw(field).partition(self.separators[2])[0], count)

    def repetitions(self, field: int, count: int, named: int | None = None) -> list[list[str]]:
        """The component at the position `named` is a hospital's name or, with none, its OID."""
        texts = self.raw(field).split(self.separators[2])
        return [self._split(each, count, named) for each in texts]

    def subcomponents(self, field: int) -> tuple[str, ...]:
        """Those of the field's first component."""
        first = self.raw(field).partition(self.separators[1])[0]
        return tuple(self._plain(part).strip() for part in first.split(self.separators[4])[:6])

    def _split(self, text: str, count: int, named: int | None = None) -> list[str]:
        _, component, _, escape, subcomponent = tuple(self.separators)
        parts = text.split(component, count)[:count]
        if escape in text or subcomponent in text or _NULL in text:
            parts = [
                part.lstrip(subcomponent) if n == named else part for n, part in enumerate(parts)
            ]
            parts = [self._plain(part.partition(subcomponent)[0]) for part in parts]
        return [part.strip() for part in parts] + [""] * (count - len(parts))

    def _plain(self, text: str) -> str:
        """Undo the escapes of separators and bytes, and drop those that only highlight."""
        meanings = dict(zip("FSRET", self.separators, strict=True)) | {"H": "", "N": ""}

        def meant(found: re.Match[str]) -> str:
            if found[1] in meanings:
                return meanings[found[1]]
            return bytes.fromhex(found[1][1:]).decode(self.encoding, errors="replace")

        escape = re.escape(self.separators[3])
        plain = re.sub(f"{escape}([FSRETHN]|X(?:[0-9a-fA-F]{{2}})+){escape}", meant, text)
        return "" if plain == _NULL else plain


class Hl7Message:
    """Raises a `Refusal` for text that is not one message. No refusal quotes the text."""

    def __init__(self, text: str, encoding: str = "utf-8") -> None:
        text = text.lstrip("\ufeff \t\r\n")
        if not (found := _HEADER.match(text)) or len(set(found[1] + found[2])) < 5:
            raise Refusal("not_hl7", r"an HL7 v2 message must begin with MSH|^~\&|")
        self.separators = found[1] + found[2]
        lines = _LINE.findall(text)
        self.is_too_long = len(lines) > MAX_SEGMENTS
        self.segments = [Segment(line, self.separators, encoding) for line in lines[:MAX_SEGMENTS]]
        self.header = self.segments[0]

    @classmethod
    def decode(cls, data: bytes, encoding: str = "utf-8") -> Self:
        """`encoding` is for a message whose header names none.

        A byte that does not fit loses only its own field, as it is mostly in a person's name.
        """
        if named := _CHARACTER_SET.match(data[:2000]):
            encoding = f"iso8859-{named[1].decode()}" if named[1] else "utf-8"
        return cls(data.decode(encoding, errors="replace"), encoding)

    @property
    def label(self) -> str:
        """What the sender's own log finds it by, such as `ORU^R01 1107 from MONITOR`."""
        kind, trigger = self.header.components(9, 2)
        return (
            f"{kind[:3]}^{trigger[:3]} {self.header.get(10)[:60]} "
            f"from {self.header.get(3)[:60] or 'an unnamed sender'}"
        )


def message_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each message of a file or a batch begins and ends."""
    starts = [each.start() for each in _START.finditer(data)]
    return zip(starts, [*starts[1:], len(data)], strict=False)


def with_encoding_advice(text: str) -> str:
    """A reason, and the fix if it quotes a byte that could not be read."""
    if UNREADABLE not in text:
        return text
    advice = (
        "The feed is in another encoding. Name it in MSH-18, or set hl7_encoding, as to latin-1"
    )
    return f"{text.partition('. ')[0]}. {advice}"


def escaped(text: str, separators: str = SEPARATORS) -> str:
    """Text as it can stand in a field."""
    escape = separators[3]
    codes = {each: escape + code + escape for each, code in zip(separators, "FSRET", strict=True)}
    return "".join(codes.get(each, each) for each in text if each.isprintable())
