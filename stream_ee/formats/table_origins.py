"""Finds the columns and rows of a table that say where its values are from."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.profile import blood_tests
from stream_ee.clinical.terms import BLOOD_TESTS
from stream_ee.events.values import NOTHING
from stream_ee.formats.encoded import Encoded, Integers, zipped
from stream_ee.formats.headings import PRESSURES, HeaderLayout, Meaning
from stream_ee.formats.long_table import Texts, Written
from stream_ee.formats.origins import names_a_specimen, names_an_origin, tells_of

if TYPE_CHECKING:
    from stream_ee.formats.table import Table

_LIKE_A_SPECIMEN = re.compile(r".*(specimen|spectype|sampletype).*|sample|material|matrix")
_VAGUE = re.compile(r"site|source|location|method|fluid")
"""These may also name a hospital, an infection, a room or an infusion."""
_MOST_TEXTS = 1000


def depends_on_cells(table: "Table") -> bool:
    """Whether only the cells tell if some column names origins."""
    return bool(_in_doubt(table))


def with_origin_columns(table: "Table") -> HeaderLayout:
    """The table's layout, with a role for each column whose heading left it in doubt."""
    layout, profile = table.layout, table.reader.profile
    meanings, cells = list(layout.meanings), set(layout.cells)
    for at, key in _in_doubt(table).items():
        texts = table.grid.column(at).distinct[:_MOST_TEXTS]
        if _VAGUE.fullmatch(key) and not layout.long:
            names_origins = _tell_of_a_channel(table, texts)
        else:
            names_origins = any(names_an_origin(text, profile) for text in texts)
        if names_origins:
            meanings[at] = Meaning("site", "site")
            cells.discard(at)
        else:
            meanings[at] = Meaning("unknown", table.sheets[0].header[at].strip())
            cells.add(at)
    return replace(layout, meanings=tuple(meanings), cells=tuple(sorted(cells)))


def _in_doubt(table: "Table") -> dict[int, str]:
    """The positions and headings of the columns that may name origins, and are not mapped."""
    layout, header = table.layout, table.sheets[0].header
    roles = ("unknown",) if layout.long else ("unknown", "site")
    keys = {
        at: name_key(header[at])
        for at, each in enumerate(layout.meanings)
        if each.role in roles and not layout.mapping.column(header[at])
    }
    return {at: k for at, k in keys.items() if _VAGUE.fullmatch(k) or _LIKE_A_SPECIMEN.fullmatch(k)}


def _tell_of_a_channel(table: "Table", texts: list[str]) -> bool:
    """Whether half of these texts say where one of the table's channels was measured."""
    profile, meanings = table.reader.profile, table.layout.meanings
    names = {each.name for each in meanings if each.role == "measured"}
    names |= {"sbp" for each in meanings if each.role in PRESSURES}
    stated = {text.strip().casefold() for text in texts} - NOTHING
    # Beside a heart rate, `urinary` is an infection's source. A venous gas may well stand there.
    telling = [t for t in stated if "hr" not in names or not _is_not_blood(t, table)]
    counts = (sum(tells_of(text, name, profile) for text in telling) for name in names)
    return 2 * max(counts, default=0) >= max(len(stated), 1)


def _is_not_blood(text: str, table: "Table") -> bool:
    origins = table.reader.profile.all_origins
    return any(BLOOD_TESTS in origin.not_for and origin.match([text]) for _, origin in origins)


def with_origins(table: "Table", rows: Integers, cells: Encoded[Written]) -> Encoded[Written]:
    """The cells, each with the specimens and sites that its row gives for it."""
    layout, profile = table.layout, table.reader.profile
    columns = [
        (each, table.grid.column(at))
        for at, each in enumerate(layout.meanings)
        if each.role in ("specimen", "site")
    ]
    columns += _from_rows_of_their_own(table) if layout.long else ()
    if not columns:
        return cells
    has_tests = not layout.long and any(each.name in blood_tests() for each in layout.meanings)

    def speaks_of(heading: str, column: Meaning, text: str) -> bool:
        """`Temp site` speaks of one channel, and a specimen not of the vital signs beside it."""
        name = table.reader.meaning(heading).name
        # An analyser's `O2 saturation` is the specimen's, and only `SpO2` is surely an oximeter's.
        is_a_test = name in blood_tests() or (name == "spo2" and name not in name_key(heading))
        if column.name == BLOOD_TESTS:
            return is_a_test
        if column.name != column.role:
            return name in (column.name, *PRESSURES.get(column.name, ()))
        is_a_specimen = column.role == "specimen" or names_a_specimen(text, profile)
        return is_a_test or not (has_tests and is_a_specimen)

    @cache
    def origin(heading: str, texts: Texts) -> tuple[Texts, Texts]:
        stated = [
            (column.role, text.strip())
            for (column, _), text in zip(columns, texts, strict=True)
            if text.strip().casefold() not in NOTHING and speaks_of(heading, column, text)
        ]
        specimen, site = (tuple(t for role, t in stated if role == r) for r in ("specimen", "site"))
        return specimen, site

    pairs = zipped(cells, zipped(*(texts for _, texts in columns))[rows])
    return pairs.map(lambda p: (p[0][0], p[0][1], p[0][2], *origin(p[0][0], p[1])))


def _from_rows_of_their_own(table: "Table") -> Iterator[tuple[Meaning, Encoded[str]]]:
    """A long table may give `Specimen type` or `Temp site` as one more result, which holds for its
    subject and time. Each such name is made a column.
    """
    for name in table.channels.distinct:
        if (found := table.reader.meaning(name)).is_an_origin:
            moments = zipped(table.subjects, table.times, Encoded.of(table.part.tolist()))
            own = zipped(moments, table.column("value"))[table.channels.mask(name.__eq__)]
            stated = dict.fromkeys(moments.distinct, "")
            for moment, text in own.distinct:
                # Of two at one time, a value may be of either, so each counts against it.
                stated[moment] = f"{stated[moment]} {text}"
            about = BLOOD_TESTS if found.role == "specimen" else found.name
            yield found._replace(name=about), moments.map(stated.__getitem__)
