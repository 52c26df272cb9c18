"""Questions to ask before an action that is allowed, but is often a slip.

For example, two animals may share a pen, but two patients in one bed usually means a typing
error. Each function yields its questions as sentences for the person who filled in the form.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.clock import now
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.rivals import PRESSURES
from stream_ee.clinical.stay import Measurements
from stream_ee.clinical.time import DAY, MINUTE, Millis, in_words, iso
from stream_ee.clinical.units import unit_key
from stream_ee.engine.stays import Span
from stream_ee.engine.subject import Subject
from stream_ee.events.care_units import bed_in_words, is_among
from stream_ee.events.inputs import Detail, Reading
from stream_ee.store.history import History
from stream_ee.store.search import words_of
from stream_ee.web.access import Session
from stream_ee.web.deeds import detail, quantity
from stream_ee.web.views.forms import Action
from stream_ee.web.views.treatment import treatment_kinds

_UNQUESTIONED = tomllib.loads(
    files("stream_ee.clinical").joinpath("rules/forms.toml").read_text("utf-8")
)["unquestioned"]
_STEEP_CHANGE = 5
"""A misplaced decimal point makes a rate ten times what was meant, which may be half the last."""


class UnconfirmedError(Exception):
    def __init__(self, questions: list[str]) -> None:
        super().__init__(questions)
        self.questions = questions


def ask(form: Action, *questions: Iterable[str]) -> None:
    """Stop the action if its sender wants to be asked, and has not confirmed every question."""
    if form.confirmed is not None or form.seen is not None:
        asked = [question for group in questions for question in group]
        if not set(asked) <= set(form.confirmed or ()):
            raise UnconfirmedError(asked)


def about_date(time: Millis) -> Iterator[str]:
    if time < now() - DAY:
        yield f"{iso(time)} is more than a day ago. Is the date right?"


def about_gap(stay: Measurements, time: Millis, longest: Millis) -> Iterator[str]:
    if len(stay.times) and time > stay.times[-1] + longest:
        yield f"The last reading is over {in_words(longest)} older, so this starts a new stay."


def about_bed(
    ward: Iterable[Subject], name: str, bed: str | None, unit: str | None
) -> Iterator[str]:
    if bed is None:
        return
    wanted = _bed_key(bed)
    for other in ward:
        span = other.view.span
        if unit and other.unit and not is_among(unit, [other.unit]):
            continue
        if other.name != name and span and span.bed and _bed_key(span.bed) == wanted:
            taken = bed_in_words(span.bed)
            yield f"{taken[0].upper()}{taken[1:]} is taken by {other.name}."


async def about_unit(caller: Session, unit: str | None) -> list[str]:
    """A mistyped unit would hide the subject from their own unit's staff.

    A limited user is told only their own units' names. A unit that is empty by now still counts,
    so that the lack of a question does not say whether anyone is in it.
    """
    whole, own = caller.whole, caller.user.units
    if unit is None or (own and is_among(unit, own)):
        return []
    known = {each.unit for each in whole.subjects() if each.unit}
    known.update(name for each in whole.health().destinations for name in each.units or ())
    if not (known or own) or is_among(unit, known | await whole.read(History.units)):
        return []
    names = f"yours: {', '.join(own)}" if own else ", ".join(sorted(known))
    return [f"{unit} is not a unit in use ({names}). Is it spelt right?"]


def about_leaving(
    name: str, bed: str | None, unit: str | None, own: Iterable[str] | None
) -> Iterator[str]:
    """It reads the same whether or not the bed is taken, which is not the sender's to know."""
    if not is_among(unit, own):
        yield f"This takes {name} out of your units, so you will no longer see them."
        if bed and unit:
            yield f"You cannot see the beds of {unit}. Check that {bed_in_words(bed)} is free."


def about_name(name: str, on_the_ward: bool, lookalikes: Iterable[str]) -> Iterator[str]:
    if on_the_ward:
        yield f"The subject {name} is already on the ward, so this only changes its details."
    for other in lookalikes:
        yield f"There is already a subject {other}. {name} would be a different one."


def about_details(span: Span, was: Mapping[Detail, float | str | None]) -> Iterator[str]:
    present = span.demographics._asdict() | {"bed": span.bed, "unit": span.unit}
    for field, seen in was.items():
        if (value := present[field]) != seen:
            shown = detail(value)
            yield f"{field} was changed to {shown} while this form was open. This replaces that."


def about_corrected(
    profile: Profile, charted: Measurements, reading: Reading, was: Mapping[str, float]
) -> Iterator[str]:
    for name in filter(was.__contains__, reading.values):
        there = charted.between(reading.time, reading.time).of(profile.index[name]).values.tolist()
        if there != [was[name]]:
            change = f"changed to {profile.channels[name].show(there[0])}" if there else "voided"
            yield f"{name} was {change} while this form was open. This replaces that."


def about_values(
    profile: Profile, charted: Measurements, reading: Reading, was: Mapping[str, float]
) -> Iterator[str]:
    """About values that the reading would replace, and amounts or doses that it might repeat."""
    minute = reading.time - reading.time % MINUTE
    for name, value in reading.values.items():
        channel = profile.channels[name]
        near = charted.between(minute, minute + MINUTE - 1).of(profile.index[name])
        there = near.between(reading.time, reading.time).values.tolist()
        if name in was:
            continue
        if there and there != [value]:
            old, new = channel.show(there[0]), channel.show(value)
            yield f"{name} is already {old} at {iso(reading.time)}. This makes it {new}."
        elif channel.kind == "amount" and len(near.values) and not there:
            old = channel.show(near.values.sum())
            yield f"{name} {old} is already charted for {iso(minute)}. Both will count."
        elif treatment_kinds(profile).get(name) == "dose" and value in near.values and not there:
            yield f"{name} is already charted for {iso(minute)}. This charts it again."


def about_pressures(profile: Profile, charted: Measurements, reading: Reading) -> Iterator[str]:
    """A correction sends only what it changes, so the other pressures come from the chart."""
    there = charted.between(reading.time, reading.time)
    names = [name for name in PRESSURES if name in profile.index]
    values = {name: value for name in names for value in there.of(profile.index[name]).values}
    values |= reading.values
    for pair in combinations(filter(values.__contains__, names), 2):
        if values[pair[0]] <= values[pair[1]] and reading.values.keys() & pair:
            higher, lower = (quantity(profile, name, values[name]) for name in pair)
            yield f"Check the pressures: {higher} is not above {lower}."


def about_rates(profile: Profile, charted: Measurements, reading: Reading) -> Iterator[str]:
    for name, new in reading.values.items():
        if treatment_kinds(profile).get(name) != "rate":
            continue
        channel = profile.channels[name]
        recent = charted.between(reading.time - channel.expires, reading.time - 1)
        for old in recent.of(profile.index[name]).values[-1:].tolist():
            if old and new and (times := round(max(new / old, old / new), 1)) >= _STEEP_CHANGE:
                yield (
                    f"Check the rate: {quantity(profile, name, new)} is {times:g} times "
                    f"{'more' if new > old else 'less'} than the last, {channel.show(old)}."
                )


def about_default_units(
    profile: Profile, given: Mapping[str, object], reading: Reading
) -> Iterator[str]:
    """A form fills in the default unit by itself, so that unit is no evidence of what was meant.

    This asks about each number that is rare in it, or would be refused if it came with no unit.
    """
    for name, each in given.items():
        if not (isinstance(each, dict) and (named := profile.find(name))):
            continue
        channel, value = profile.channels[named.name], reading.values.get(named.name)
        is_default = unit_key(str(each.get("unit"))) == unit_key(channel.unit)
        if not is_default or value is None:
            continue
        least, greatest = _UNQUESTIONED.get(named.name, channel.plausible)
        if channel.needs_unit(value) or not least <= value <= greatest:
            twin = profile.channels.get(channel.other_units_in or "")
            others = [twin.unit] if twin else channel.possible_units(value)[1:]
            meant = f"Could it be in {' or '.join(others)}?" if others else "Is that right?"
            yield f"Check the unit: this saves {quantity(profile, named.name, value)}. {meant}"


def about_void(value_times: NDArray[np.int64]) -> Iterator[str]:
    if len(times := np.unique(value_times)) > 1:
        yield f"This voids values in {len(times):,} readings, starting at {iso(int(times[0]))}."


def _bed_key(bed: str) -> list[str]:
    """The same for `Bed 4B` and `4b`, and for `M2`, `m 2` and `M02`."""
    parts = re.findall(r"\d+|[^\d ]+", " ".join(words_of(bed)))
    return [part.lstrip("0") for part in parts if part != "bed"] or [bed]
