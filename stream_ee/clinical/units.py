"""Recognises a unit however it is spelt. The spellings are in profiles/units.toml.

>>> unit_key("mcg/kg/minute") == unit_key("ug/(kg.min)") == unit_key("µg·kg⁻¹·min⁻¹")
True
>>> MDC_UNITS["266016"]
'mmHg'
"""

import re
import tomllib
import unicodedata
from functools import lru_cache
from importlib.resources import files

_FILE = tomllib.loads(files(__package__).joinpath("profiles/units.toml").read_text("utf-8"))
_POWER = re.compile(r"(?:^|[\s.·*])([a-z]{1,10})\^?[-−]1(?![0-9])")
_PER = re.compile(r"(?:^|[\s_])per[\s_]")
_DECORATION = re.compile(r"\{.*?\}|^[x×](?= ?10)|[\s°˚\[\]()^*_.·]")


@lru_cache(maxsize=1024)
def unit_key(spelling: str) -> str:
    """One key for all spellings of a unit, UCUM's included: `°F`, `degF`, `[degF]`, `deg F`."""
    key = _by_parts(_WITH_CASE.get(_typed(spelling).strip("[]()"), spelling))
    return _UNITS.get(key, key)


def _typed(spelling: str) -> str:
    return unicodedata.normalize("NFKC", spelling.replace("º", "°")).replace("μ", "u").strip()


def _bare(spelling: str) -> str:
    text = _typed(spelling).casefold()
    return _DECORATION.sub("", _PER.sub("/", _POWER.sub(r"/\1", text)))


def _by_parts(spelling: str) -> str:
    return "/".join(_PARTS.get(part, part) for part in _bare(spelling).split("/"))


def _rows(table: str, kind: type) -> list[tuple[str, str]]:
    """Each spelling, or each code, with its unit."""
    rows = _FILE[table].items()
    return [(str(each), unit) for unit, row in rows for each in row if isinstance(each, kind)]


_WITH_CASE = {_typed(other): unit for other, unit in _rows("with_case", str)}
_PARTS = {_bare(other): _bare(part) for other, part in _rows("parts", str)}
_UNITS = {_by_parts(other): _by_parts(unit) for other, unit in _rows("units", str)}
MDC_UNITS = dict(_rows("units", int))
"""The unit that each code of IEEE 11073 stands for."""
