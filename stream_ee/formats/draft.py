"""Guesses a mapping and a profile from a lab's files, for the user to correct."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from stream_ee.clinical.channel import name_key
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile, load_profile
from stream_ee.clinical.time import MINUTE
from stream_ee.events.values import NOTHING, readings_of
from stream_ee.formats.blending import LIKE_A_SUBJECT
from stream_ee.formats.headings import layout, meaning, split_unit, takes_unit
from stream_ee.formats.mapping import FileMapping, ReadOptions, load_mapping
from stream_ee.formats.read import find_files, holds_outcomes, read_recordings
from stream_ee.formats.recording import Recording
from stream_ee.formats.sheets import Sheet, read_sheets

_PLAIN = FileMapping()
_MOST_FILES = 100
_NOTES = re.compile(r"(note|comment|remark|intervention)s?")
_TIME_OF_DAY = re.compile(r"(0?[3-9]|1\d|2[0-3]):\d\d(:[\d.]+)?")
_ROUND_MINUTES = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)


def write_draft(
    paths: Sequence[Path], species: str, options: ReadOptions, folder: Path
) -> tuple[Path, Path]:
    """Writes the profile and the mapping, and returns their paths. Neither is overwritten."""
    profile_path, mapping_path = folder / "lab.toml", folder / "mapping.toml"
    for path in profile_path, mapping_path:
        if path.exists():
            raise InputError(f"{path} exists. Remove it, or give --draft another folder.")
    files = [path for path in find_files(paths)[:_MOST_FILES] if not holds_outcomes(path)]
    draft = _Draft(files, load_profile(species))
    folder.mkdir(parents=True, exist_ok=True)
    mapping_path.write_text(draft.mapping(), encoding="utf-8")
    profile_path.write_text(draft.profile([]), encoding="utf-8")
    # The timing can only be told once the files can be read. If they cannot, `check` says why.
    with suppress(InputError):
        profile, options = (
            load_profile(profile_path),
            options._replace(mapping=load_mapping(mapping_path)),
        )
        timing = _timing(read_recordings(files, profile, options), profile)
        profile_path.write_text(draft.profile(list(timing)), encoding="utf-8")
    return profile_path, mapping_path


def _quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)


def _number(text: str) -> float | None:
    return next(iter(readings_of(text.lstrip("<> ")[:60]).values()), None)


class _Draft:
    def __init__(self, files: Sequence[Path], shipped: Profile) -> None:
        self._shipped = shipped
        self._settings: dict[str, str] = {}
        self._columns: dict[str, str] = {}
        self._channels: dict[str, list[str]] = {}
        self._units: dict[str, str] = {}
        """By heading, from a row of units under the header."""
        cells: dict[str, list[list[str]]] = defaultdict(list)
        unnamed = []
        for path in files:
            sheets = self._sheets(path)
            unnamed.append([each.name for each in sheets if "subject" not in self._at(each)])
            for sheet in sheets:
                for heading, texts in self._cells(sheet).items():
                    cells[heading].append(texts)
        self._guess_sheets(unnamed)
        for heading, each_sheet in cells.items():
            if heading not in self._columns:
                self._guess_column(heading, each_sheet)

    def mapping(self) -> str:
        lines = ["# A draft: check each guess. docs/recordings.md describes the keys."]
        lines += [f"{key} = {value}" for key, value in self._settings.items()]
        lines += ["", "[columns]", *(f"{_quoted(h)} = {to}" for h, to in self._columns.items())]
        return "\n".join(lines) + "\n"

    def profile(self, timing: list[str]) -> str:
        lines = ["# A draft: check each guess. docs/profiles.md describes the keys."]
        lines += [f"extends = {_quoted(self._shipped.species)}", *timing]
        for name, fields in self._channels.items():
            lines += ["", f"[channels.{_quoted(name) if not name.isascii() else name}]", *fields]
        return "\n".join(lines) + "\n"

    def _at(self, sheet: Sheet) -> dict[str, int]:
        return layout(tuple(sheet.header), self._shipped, _PLAIN).at

    def _sheets(self, path: Path) -> list[Sheet]:
        """A header has no number in it, and names a time or, failing that, three things."""

        def is_words(cells: list[str], fewest: int) -> bool:
            filled = [cell for cell in cells if cell.strip()]
            return len(filled) >= fewest and not any(
                re.match(r"[\s-]*[\d.,:/-]+(\s|T|$)", c) for c in filled
            )

        def names_a_time(cells: list[str]) -> bool:
            return is_words(cells, 2) and "time" in layout(tuple(cells), self._shipped, _PLAIN).at

        with suppress(InputError):
            for is_header in names_a_time, lambda cells: is_words(cells, 3):
                sheets = read_sheets(path, _PLAIN, is_header)
                if found := [sheet for sheet in sheets if sheet.header]:
                    return found
        return []

    def _cells(self, sheet: Sheet) -> dict[str, list[str]]:
        """What stands under each heading or, in a long file, beside each channel's name."""
        columns, header = layout(tuple(sheet.header), self._shipped, _PLAIN), sheet.header
        rows = [[*cells, *[""] * len(header)] for _, cells in sheet.rows]
        time = columns.at.get("time", int(columns.at.get("subject") == 0))
        if "time" not in columns.at:
            self._columns[header[time]] = '"time"  # A guess, as no heading names a time.'
        if (
            rows
            and not re.search(r"\d", rows[0][time])
            and all(_number(c) is None for c in rows[0])
        ):
            units = (cell.strip(" ()[]") for cell in rows.pop(0))
            self._units |= dict(zip(map(str.strip, header), units, strict=False))
        if rows and "date" not in columns.at and _TIME_OF_DAY.fullmatch(rows[0][time]):
            self._settings["times"] = '"clock"  # 09:40 is a time of day, not a duration.'
        found = defaultdict(list)
        for row in rows:
            pairs = [
                (header[n], row[n]) for n in columns.cells if not columns.mapping.column(header[n])
            ]
            if columns.long:
                pairs.append((row[columns.at["channel"]], row[columns.at["value"]]))
            for heading, text in pairs:
                if heading.strip() and text.strip().casefold() not in NOTHING:
                    found[heading.strip()].append(text.strip())
        return found

    def _guess_sheets(self, unnamed: list[list[str | None]]) -> None:
        """`unnamed` has each file's sheets that name no subject."""
        if max(map(len, unnamed), default=0) > 1:
            names = [name or "" for own in unnamed for name in own]
            numbered = all(re.search(r"\d", name) for name in names)
            if len(set(names)) == len(names) and numbered:
                self._settings["sheets"] = '"subjects"  # Each sheet is the subject of that name.'
            else:
                self._settings["sheets"] = '"one subject"  # Each file is the subject of that name.'

    def _guess_column(self, heading: str, each_sheet: list[list[str]]) -> None:
        found, (name, unit) = meaning(heading, self._shipped, _PLAIN), split_unit(heading)
        unit = unit or self._units.get(heading)
        series = [[n for text in own if (n := _number(text)) is not None] for own in each_sheet]
        numbers = [number for own in series for number in own]
        if found.role == "unknown":
            # Such as `Urine bag (mL)`.
            first = meaning(name.split()[0], self._shipped, _PLAIN)
            if first.name == "urine" and takes_unit(first, unit or "", self._shipped):
                found, self._columns[heading] = first, '"urine"  # A guess.'
        if found.role == "measured":
            steps = [b - a for own in series for a, b in pairwise(own)]
            if (
                self._shipped.channels[found.name].kind == "amount"
                and steps
                and np.mean(np.greater(steps, 0)) > 0.9
            ):
                column = f"{{ channel = {_quoted(found.name)}, cumulative = true }}"
                self._columns[heading] = f"{column}  # It keeps rising, like a running total."
        elif found.role != "unknown":
            return
        elif LIKE_A_SUBJECT.fullmatch(name_key(name)):
            self._columns[heading] = '"subject"  # A guess.'
        elif 2 * len(numbers) > sum(map(len, each_sheet)):
            self._add_channel(heading, numbers)
        elif _NOTES.fullmatch(name_key(name)):
            self._columns[heading] = '"marker"'
        else:
            self._columns[heading] = '"ignore"  # It holds text.'

    def _add_channel(self, heading: str, numbers: list[float]) -> None:
        label, unit = split_unit(heading)
        unit = unit or self._units.get(heading)
        name = re.sub(r"\W+", "_", label.casefold()).strip("_")[:30]
        taken = {name_key(each) for each in self._channels}
        while (
            not name[:1].isalpha()
            or name_key(name) in taken
            or meaning(name, self._shipped, _PLAIN).role != "unknown"
        ):
            name = f"own_{name}"
        near = self._shipped.nearest(label)
        advice = f"Is it {near}? Then" if near else "If it is a shipped channel,"
        self._columns[heading] = f"{_quoted(name)}  # New. {advice} put that name here."
        limit = 10 ** len(f"{10 * max(map(abs, numbers)):.0f}")
        self._channels[name] = [
            f"label = {_quoted(label)}",
            f"unit = {_quoted(unit or '')}",
            f"plausible = [{-limit if min(numbers) < 0 else 0}, {limit}]"
            f"  # The files have {min(numbers):g} to {max(numbers):g}.",
            "# low = and high = say what is abnormal, and give the channel a BLS profile.",
        ]


def _timing(recordings: Sequence[Recording], profile: Profile) -> Iterator[str]:
    """The usual time between readings, and the channels that keep up with it. For animals only."""
    times = [np.unique(each.measurements.times) for each in recordings]
    gaps = np.concatenate([np.diff(own) for own in times]) / MINUTE
    if profile.species == "human" or not len(gaps):
        return
    if (usual := np.median(gaps)) >= 5:
        slot = min(_ROUND_MINUTES, key=lambda minutes: abs(minutes - usual))
        yield f"slot_minutes = {slot}  # The usual time between readings."
    counts = np.bincount(np.concatenate([each.measurements.channels for each in recordings]))
    frequent = [
        name
        for (name, channel), count in zip(profile.channels.items(), counts, strict=False)
        if channel.kind in ("vital", "lab") and count >= 0.8 * counts.max()
    ]
    if len(frequent) > 1:
        yield "# The channels in the Eigen-entropy: those that nearly every reading has."
        yield f"ee_channels = {_quoted(frequent)}"
