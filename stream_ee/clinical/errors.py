"""The one error that is meant for a user's eyes, and pydantic's faults in plain words."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

_A_TIME = "must be a date and time with its zone, such as '2026-03-01T10:20:00Z'"
_RULES = {
    "missing|missing_argument|string_too_short": "must be given",
    "extra_forbidden|unexpected_keyword_argument": "is not known here. Check its spelling",
    "unexpected_positional_argument": "is one too many",
    "json_invalid": "must be valid JSON",
    "(dict|mapping|model|model_attributes|dataclass)_type": "must hold names, each with its value",
    "(list|tuple|named_tuple|set|frozen_set|arguments)_type": "must be a list",
    "string_(type|unicode)|path_type": "must be text",
    "string_too_long": "must have at most {max_length:,} characters",
    "string_pattern_mismatch": "is not in the form that the manual gives for it",
    "bool_.*": "must be true or false",
    "int_.*": "must be a whole number",
    "float_.*|finite_number": "must be a number",
    "greater_than": "must be above {gt:,g}",
    "greater_than_equal": "must be at least {ge:,g}",
    "less_than": "must be below {lt:,g}",
    "less_than_equal": "must be at most {le:,g}",
    "too_short": "has too few entries. Give at least {min_length:,}",
    "too_long": "has too many entries. Give at most {max_length:,}",
    "literal_error|enum": "must be {expected}",
    "date(time)?_.*|timezone_aware": _A_TIME,
    "url_.*": "must be an address such as https://example.org",
    "ip_.*": "must be an IP address or a network, such as 10.0.0.0/24",
    "path_not_file": "must name a file that exists",
    ".*": "cannot be used as it is written",
}
"""By a pattern for pydantic's type of error. The first that matches is used."""
_A_TYPE = re.compile(r"str|int|float|bool|datetime|constrained-\w+|[\w-]*\[.*\]")
"""Where several types would do, pydantic adds each one's name to the field's."""


class InputError(ValueError):
    """Something a user gave us cannot be used. The text says what, where, and what to do."""


def explain(error: ValidationError) -> str:
    return "; ".join(plain_faults(error.errors()))


def plain_faults(faults: Iterable[Mapping[str, Any]]) -> list[str]:
    """Name each field at fault without repeating its value, which may be a secret.

    >>> plain_faults([{"loc": ("beds", 1, "age", "int"), "type": "int_type"}])
    ['age in entry 2 of beds must be a whole number']
    """
    lines: dict[str, str] = {}
    previous: Sequence[str | int] = ()
    for fault in faults:
        if fault["type"] == "too_short" and previous[: len(fault["loc"])] == fault["loc"]:
            continue  # pydantic does not count an entry that it has just refused.
        previous = fault["loc"]
        field, rule = _field(fault["loc"]), _rule(fault)
        if fault["type"] == "value_error":
            lines[f"{field}: {rule}"] = f"{field}: {rule}" if field else rule
        elif field not in lines:
            lines[field] = f"{field or 'it'} {rule}"
        elif not lines[field].endswith(other := rule.removeprefix("must ")):
            lines[field] += f", or {other}"
    return list(lines.values())


def json_fault(error: ValueError) -> str:
    """Why pydantic could not read a text as JSON, and where."""
    return re.sub(r"EOF while parsing an? \w+", "it ends too soon,", str(error))


def _rule(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "value_error":  # Our own words.
        return str(fault["msg"]).removeprefix("Value error, ")
    rule = next(rule for kinds, rule in _RULES.items() if re.fullmatch(kinds, fault["type"]))
    return rule.format_map(fault.get("ctx", {}))


def _field(location: Sequence[str | int]) -> str:
    names: list[str] = []
    within = ""
    for place, part in enumerate(location):
        if isinstance(part, int):
            names, within = [], f" in entry {part + 1} of {'.'.join(names) or 'a list'}{within}"
        elif not (place and _A_TYPE.fullmatch(part)):
            names.append(part)
    return ".".join(names) + within if names else within.removeprefix(" in ")
