"""What `check FILE…` shows: how each file was read, what each subject has, and what was dropped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stream_ee.cli.terminal import progress
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import MINUTE, Millis, in_words, iso
from stream_ee.cohorts.onsets import outcome_by_stay, with_weight
from stream_ee.cohorts.words import count, some
from stream_ee.engine.stays import split_stays
from stream_ee.events.replayed import marker_in_words
from stream_ee.formats.account import Account, in_full
from stream_ee.formats.database.find import find_databases
from stream_ee.formats.factors import find_factors
from stream_ee.formats.fhir.names import is_json
from stream_ee.formats.files import OpenedFile, open_files
from stream_ee.formats.headings import PRESSURES, Meaning
from stream_ee.formats.hl7.names import is_hl7
from stream_ee.formats.mapping import ReadOptions
from stream_ee.formats.merge import by_subject, check_parts
from stream_ee.formats.outcomes import Outcome, read_outcomes, unused_columns
from stream_ee.formats.problems import Problems, place
from stream_ee.formats.read import batches, find_files, holds_outcomes, look_alikes, read_databases
from stream_ee.formats.recording import Recording
from stream_ee.formats.spreadsheet import Interpretation
from stream_ee.formats.time_points import read_time_point

_TIMES = {
    "elapsed": "times count from {zero}",
    "hh:mm": "times count from {zero}",
    "clock": "times of day, with the first row on {day}",
    "dated": "times that name no zone are in {zone}",
}
_MOST_MARKERS = 20
_MOST_IN_FULL = 3
"""With more subjects than this, each gets one line, and their channels are summed up."""


def show_understood(paths: Iterable[Path], profile: Profile, options: ReadOptions) -> bool:
    """Returns whether every file could be read, and gave some subject a value."""
    files = find_files(paths, account := Account(), profile, options.mapping)
    databases, others = find_databases(files, options.mapping)
    parts: list[Recording] = []
    by_kind: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    unread: list[str] = []
    labels: list[Path] = []
    described: set[str] = set()
    for database in databases:
        for stays, found in read_databases([database], profile, options):
            parts += stays
            account += stays.account
            for problem in found:
                by_kind[getattr(problem, "kind", problem)].append((database.folder, problem))
    opened = (each for batch in batches(others) for each in _opened(batch, profile, options))
    for path, file in progress(opened, "Reading", len(others)):
        if isinstance(file, InputError):
            if holds_outcomes(path, profile, options.mapping):
                labels.append(path)
            else:
                unread.append(str(file))
            continue
        parts += file.recordings
        account += file.problems.account
        for problem in file.problems.listed():
            by_kind[getattr(problem, "kind", problem)].append((path, problem))
        # A bulk export has files with no values, such as that of its Patients.
        supporting = (is_json(path) or is_hl7(path)) and len(files) > 1 and not file.problems.kinds
        if not file.recordings and not supporting:
            unread.append(f"{path} has no usable value.")
        for part in file.parts if file.sheets else ():
            lines = [
                *_columns(file.sheets[part.sheet], profile),
                _times(part.time_form, options, file.sheets[part.sheet].times.named),
            ]
            if (description := "\n".join(lines)) not in described:
                described.add(description)
                print(f"{place(path, part.sheet)}:\n{description}\n")
    check_parts(parts, between := Problems())
    account += between.account
    problems = [*map(_once, by_kind.values()), *between.listed()]
    recordings = by_subject(parts, profile)
    if len(recordings) > _MOST_IN_FULL:
        print(*_in_brief(recordings, profile), "", sep="\n")
    else:
        for recording in recordings:
            print(*_subject(recording, profile), "", sep="\n")
    for path in labels:
        try:
            outcomes = read_outcomes(path, options, recordings, profile)
            print(f"{path}:", *_outcomes(outcomes, recordings, unread), "", sep="\n")
            recordings = [with_weight(recording, outcomes) for recording in recordings]
            animals = [each.details for each in outcomes.values() if not each.excluded]
            if factors := find_factors(animals) * (profile.species != "human"):
                print(f"A report takes as its factors: {', '.join(factors)}.", end="\n\n")
            problems += [
                f"{path}: {column!r} is not used."
                for column in unused_columns(path, options, profile)
                if " ".join(column.split()) not in factors
            ]
        except InputError as error:
            unread.append(str(error))
    problems += _unweighed(recordings, profile)
    problems += look_alikes([recording.subject for recording in recordings])
    for title, lines in ("Left out or in doubt", problems), ("Not read", _each_cause_once(unread)):
        if lines:
            print(f"{title}:", *(f"  {line}" for line in lines), "", sep="\n")
    if not account.is_whole:
        print(in_full(account), end="\n\n")
    values = sum(len(recording.measurements.times) for recording in recordings)
    print(
        f"{count(values, 'value')} of {count(len(recordings), 'subject')} "
        f"from {count(len(files) - len(unread), 'file')}."
        + " Nothing was left out."
        * (account.is_whole and not (problems or unread))
    )
    return not unread and bool(recordings or labels)


def _once(alike: list[tuple[Path, str]]) -> str:
    """The first problem of a kind, and the other files that have one."""
    others = [*dict.fromkeys(path.name for path, _ in alike[1:] if path != alike[0][0])]
    return alike[0][1] + f" Also in {some(others)}." * bool(others)


def _each_cause_once(unread: list[str]) -> list[str]:
    by_cause = defaultdict(list)
    for message in unread:
        by_cause[message.partition(": ")[2] or message].append(message)
    return [
        first + f" So it is with {count(len(others), 'more file')}." * bool(others)
        for first, *others in by_cause.values()
    ]


def _unweighed(recordings: list[Recording], profile: Profile) -> list[str]:
    subjects = [
        each.subject
        for each in recordings
        if profile.index["urine"] in each.measurements.channels
        and profile.index["weight"] not in each.measurements.channels
        and each.demographics.weight_kg is None
    ]
    return [
        f"Urine cannot be staged for AKI, as there is no weight: {some(subjects)}. Give it in a "
        "column, above the header, or in the outcomes."
    ] * bool(subjects)


def _opened(
    paths: list[Path], profile: Profile, options: ReadOptions
) -> Iterator[tuple[Path, OpenedFile | InputError]]:
    """Each file, or why it cannot be read. A batch that fails is read again in halves."""
    try:
        yield from zip(paths, open_files(paths, profile, options.resolved()), strict=True)
    except InputError as error:
        if len(paths) == 1:
            yield paths[0], error
        else:
            yield from _opened(paths[: len(paths) // 2], profile, options)
            yield from _opened(paths[len(paths) // 2 :], profile, options)


def _columns(sheet: Interpretation, profile: Profile) -> Iterator[str]:
    header = [" ".join(heading.split()) for heading in sheet.header]
    width = min(max(map(len, header)), 40)
    subjects = defaultdict(list)
    for at, meaning in enumerate(sheet.layout.meanings):
        role = _role(meaning._replace(unit=meaning.unit or sheet.units.get(at)), profile)
        if at in sheet.layout.across:
            subject, heading = sheet.layout.across[at]
            subjects[f"{heading} → {role}"].append(subject)
        elif header[at]:
            yield f"  {header[at]:<{width}}  → {role}"
    for channel, names in subjects.items():
        yield f"  {channel}, for {count(len(names), 'subject')}: {some(names)}"


def _role(meaning: Meaning, profile: Profile) -> str:
    if (meaning.role, meaning.name.lower()) == ("spare", "patient"):
        return "whose stay it is"
    if meaning.role in ("unknown", "spare", "ignore", "bookkeeping"):
        return "not used"
    if meaning.role == "site" and meaning.name != "site":
        return f"the site of {meaning.name}"
    if meaning.role == "site":
        return "the site or device"
    if meaning.role == "number":
        return "the value as a number"
    if meaning.role == "available":
        return "when the row became available"
    if meaning.role == "sepsis_label":
        return "an outcome, never scored"
    unit = f" in {meaning.unit}" if meaning.unit else ""
    origin = f" ({meaning.origin})" if meaning.origin else ""
    if meaning.role in PRESSURES:
        return f"sbp/dbp (map){origin}{unit}"
    if not unit and (channel := profile.channels.get(meaning.name)) and channel.unit:
        unit = f", taken to be in {' or '.join([channel.unit, *channel.recognised_units])}"
    return f"{meaning.name}{origin}{unit}{', a running total' if meaning.cumulative else ''}"


def _times(form: str, options: ReadOptions, named: bool) -> str:
    mapping = options.resolved()
    if named:
        baseline = (read_time_point("BL", None, mapping) or 0) / MINUTE
        return (
            f"  (named time points, which count from T0. BL is the baseline, at {baseline:g} min)"
        )
    zero = mapping.start.isoformat() if mapping.start else "2000-01-01T00:00:00Z"
    words = {"zero": zero, "day": zero[:10], "zone": mapping.timezone or "UTC"}
    return f"  ({_TIMES[form].format(**words)})"


def _in_brief(recordings: list[Recording], profile: Profile) -> Iterator[str]:
    for recording in recordings:
        yield ", ".join([_readings(recording), *_facts(recording)])
    yield f"\nAll {len(recordings):,} subjects together. Check one file to see its own values."
    together = map(np.concatenate, zip(*(each.measurements for each in recordings), strict=True))
    having = defaultdict(set)
    for each in recordings:
        for index in np.unique(each.measurements.channels).tolist():
            having[index].add(each.subject)
    for index, line in _channels(Measurements(*together), profile).items():
        lacking = [each.subject for each in recordings if each.subject not in having[index]]
        yield line + f" (none for {some(lacking)})" * bool(lacking)
    markers = Counter(label for each in recordings for label in {text for _, text in each.markers})
    for label, subjects in markers.most_common(_MOST_MARKERS):
        yield f"  marker in {count(subjects, 'subject')}: {marker_in_words(label)}"


def _readings(recording: Recording) -> str:
    times = np.unique(recording.measurements.times)
    return f"{recording.subject}: {count(len(times), 'reading')}" + (
        f" from {iso(int(times[0]))} over {in_words(int(times[-1] - times[0]))},"
        f" typically {in_words(int(np.median(np.diff(times))))} apart"
        if len(times) > 1
        else "".join(f" at {iso(time)}" for time in times.tolist())
    )


def _facts(recording: Recording) -> list[str]:
    facts = recording.demographics._asdict() | {
        "patient": recording.patient,
        "care unit": recording.unit,
        "bed": recording.bed,
        "known": " and ".join(recording.known) or None,
    }
    return [
        f"{field} {fact:g}" if isinstance(fact, float) else f"{field} {fact}"
        for field, fact in facts.items()
        if fact is not None
    ]


def _channels(measurements: Measurements, profile: Profile) -> dict[int, str]:
    present, names = np.unique(measurements.channels).tolist(), list(profile.channels)
    width, lines = max((len(names[index]) for index in present), default=0), {}
    for index in present:
        channel, values = profile.channels[names[index]], measurements.of(index).values
        ends = " to ".join(dict.fromkeys(map(channel.show, (values.min(), values.max()))))
        total = f", {channel.show(values.sum())} in all" if channel.kind == "amount" else ""
        line = f"  {names[index]:<{width}} {len(values):>6,} × {ends} {channel.unit}"
        lines[index] = line.rstrip() + total
    return lines


def _subject(recording: Recording, profile: Profile) -> Iterator[str]:
    yield _readings(recording)
    if facts := _facts(recording):
        yield f"  {', '.join(facts)}"
    yield from _channels(recording.measurements, profile).values()
    for time, label in recording.markers[:_MOST_MARKERS]:
        yield f"  marker at {iso(time)}: {marker_in_words(label)}"
    if (more := len(recording.markers) - _MOST_MARKERS) > 0:
        yield f"  and {count(more, 'more marker')}"
    if recording.outcomes:
        onsets = {name: () if at is None else (at,) for name, at in recording.outcomes.items()}
        yield f"  outcome: {_onsets(onsets)}"


def _outcomes(
    outcomes: dict[str, Outcome], recordings: list[Recording], unread: list[str]
) -> Iterator[str]:
    """An onset that the other commands would refuse is added to `unread`."""
    recorded = {recording.subject: recording for recording in recordings}
    for subject, outcome in outcomes.items():
        group = f", group {outcome.group}" if outcome.group else ""
        doubt = " (no recording has this subject)" if recorded and subject not in recorded else ""
        yield f"  {subject}: {_outcome(outcome)}{group}{doubt}"
        if (recording := recorded.get(subject)) and len(recording.measurements.times):
            try:
                stays = split_stays(subject, *recording[1:4], longest_gap=recording.longest_gap)
                outcome_by_stay(stays, outcomes, recording.outcomes)
            except InputError as error:
                unread.append(str(error))
    yield from (f"  {subject}: unlabelled" for subject in recorded if subject not in outcomes)


def _outcome(outcome: Outcome) -> str:
    """With a time zero, the times are in minutes from it."""
    if outcome.excluded:
        return f"excluded ({outcome.excluded})"
    zero = outcome.zero
    endpoints = {
        name.lower(): () if at is None else (at,) for name, at in outcome.endpoints.items()
    }
    if zero is None:
        return _onsets({**outcome.onsets, **endpoints})
    told = _onsets({**outcome.onsets, **endpoints}, lambda at: f"{(at - zero) / MINUTE:g} min")
    return f"time zero at {iso(zero)}, {told}"


def _onsets(onsets: Mapping[Any, tuple[Millis, ...]], show: Callable[[Millis], str] = iso) -> str:
    told = (
        f"{name} at {' and '.join(map(show, times))}" if times else f"no {name}"
        for name, times in onsets.items()
    )
    return ", ".join(told) or "unlabelled"
