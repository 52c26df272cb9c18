"""What a responder does to a subject's chart. Each action is stored with its author.

An action does what it says or is refused with the reason. Each ends in `_store`, which first asks
about what has changed since its sender looked (`web.news`), and about a likely slip
(`web.questions`).
"""

from collections.abc import AsyncIterator, Iterable
from typing import get_args

from fastapi import APIRouter, Depends, HTTPException

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE, Millis, in_words, iso
from stream_ee.engine.chart import Chart
from stream_ee.engine.stays import Span
from stream_ee.events.care_units import is_among
from stream_ee.events.inputs import (
    Admission,
    Detail,
    Discharge,
    Event,
    Marker,
    MarkKnown,
    Reading,
    Void,
)
from stream_ee.events.problem import Problem
from stream_ee.events.replayed import marker_in_words
from stream_ee.events.values import check_subject
from stream_ee.web import questions
from stream_ee.web.access import Responder, Session
from stream_ee.web.deeds import deed
from stream_ee.web.namesakes import check_identity
from stream_ee.web.news import News, about_subject, news_of
from stream_ee.web.paging_effects import about_known, about_open_pages, about_paging
from stream_ee.web.views.forms import (
    AdmissionForm,
    DetailsForm,
    Form,
    KnownForm,
    MarkerForm,
    MarkerRemovalForm,
    MoveForm,
    ReadingForm,
    TimedForm,
    VoidForm,
)


async def _one_at_a_time(caller: Responder) -> AsyncIterator[None]:
    """So that no colleague's action comes between an action's checks and its storing."""
    async with caller.whole.exclusive():
        yield


router = APIRouter(tags=["actions"], dependencies=[Depends(_one_at_a_time, scope="function")])


@router.post("/readings", status_code=204)
async def enter_reading(caller: Responder, form: ReadingForm) -> None:
    """Enter a reading. At the time of an earlier value, it corrects that value.

    If any value is refused then none is stored, so that sending it again counts nothing twice.
    """
    reading, profile = _reading(caller, form), caller.backend.pipeline.profile
    asked = list(questions.about_default_units(profile, form.values, reading))
    if chart := await caller.backend.chart(form.subject):
        if form.stay is not None:
            await _check_within_stay(caller, form, chart, reading.time)
        if form.add:
            reading = _with_amounts_added(caller, chart, reading)
        charted = chart.columns.get()
        asked += about_paging(caller, reading) if form.was else questions.about_date(reading.time)
        asked += questions.about_gap(charted, reading.time, profile.longest_gap)
        asked += questions.about_values(profile, charted, reading, form.was)
        asked += questions.about_pressures(profile, charted, reading)
        asked += questions.about_rates(profile, charted, reading)
        if form.seen is None:
            asked += questions.about_corrected(profile, charted, reading, form.was)
    await _store(caller, form, reading, asked)


@router.post("/admissions", status_code=204)
async def admit(caller: Responder, form: AdmissionForm) -> None:
    """Open a stay. Within an open stay, this changes the details that it gives."""
    backend, name = caller.backend, form.subject
    check_subject(name)
    if form.returning is not None:
        await check_identity(caller, name, form.returning)
    chart = await backend.chart(name)
    lookalikes = [] if chart else await caller.read(lambda history: history.lookalikes(name))
    left = chart.last_discharge if chart else None
    subject = backend.subject(name)
    staying = bool(subject and subject.view.span)
    time = _time_after(caller, form.time, left)
    if left is not None and time < left:
        raise InputError(
            f"The last stay of {name} ended at {iso(left)}, after that time. Choose a later time."
        )
    if form.stay is not None:
        await _open_stay(caller, form)
    admission = _admission(caller, form, time, update=staying and form.time is None)
    if not (staying or is_among(admission.unit, caller.user.units)):
        # The subject would vanish from the ward of whoever admitted them.
        raise HTTPException(403, f"Give one of your units: {', '.join(caller.user.units or ())}.")
    await _store(
        caller,
        form,
        admission,
        questions.about_name(name, staying, lookalikes),
        questions.about_bed(backend.subjects(), name, admission.bed, admission.unit),
        await questions.about_unit(caller, admission.unit),
        questions.about_date(time),
        about_known(caller, name, admission.known),
    )


@router.post("/details", status_code=204)
async def change_details(caller: Responder, form: DetailsForm) -> None:
    """Change or clear some of an open stay's details. This never opens a stay."""
    chart, span = await _open_stay(caller, form)
    given = [field for field in get_args(Detail) if field in form.model_fields_set]
    if not given:
        raise InputError("Give at least one detail to change.")
    update = _admission(caller, form, _time_after(caller, None, chart.newest), update=True)
    cleared = tuple(field for field in given if getattr(update, field) is None)
    bed = update.bed if "bed" in given else span.bed
    unit = update.unit if "unit" in given else span.unit
    moves = "bed" in given or "unit" in given
    # Both are stored, or one that only the readings had named would be lost.
    place = {"bed": bed, "unit": unit} if moves else {}
    await _store(
        caller,
        form,
        update.model_copy(update={"cleared": cleared, **place}),
        questions.about_details(span, form.was if form.seen is None else {}),
        questions.about_bed(caller.backend.subjects(), form.subject, bed if moves else None, unit),
        questions.about_leaving(form.subject, bed, unit, caller.user.units),
        await questions.about_unit(caller, update.unit),
    )


@router.post("/moves", status_code=204)
async def move_bed(caller: Responder, form: MoveForm) -> None:
    """Change the bed of an open stay."""
    await change_details(caller, DetailsForm(**dict(form)))


@router.post("/discharges", status_code=204)
async def discharge(caller: Responder, form: TimedForm) -> None:
    """End the stay and its alerts."""
    # A subject whose readings were all refused is on the ward with no stay, and can leave too.
    subject = caller.backend.subject(form.subject)
    at_once = Discharge(subject=form.subject, time=now())
    if subject is None and form.time is None and (await _news(caller, form)).has_done(at_once):
        return
    chart = subject.chart if subject and form.stay is None else (await _open_stay(caller, form))[0]
    time = _time_after(caller, form.time, chart.newest)
    if chart.newest is not None and time < chart.newest:
        raise InputError(
            f"The stay has a reading or an admission at {iso(chart.newest)}, after that time. "
            "Choose a later time, or void the readings that do not belong to it."
        )
    pages = list(about_open_pages(caller, form.subject))
    await caller.audit("listed", [form.subject] if pages else [])
    await _store(caller, form, Discharge(subject=form.subject, time=time), pages)


@router.post("/markers", status_code=204)
async def add_marker(caller: Responder, form: MarkerForm) -> None:
    """Note on the stay's chart that something happened."""
    chart, time = await caller.chart(form.subject), _time(caller, form.time)
    if form.stay is not None:
        await _check_within_stay(caller, form, chart, time)
    elif not any(span.first <= time <= span.last for span in chart.spans):
        raise InputError(f"No stay of {form.subject} includes {iso(time)}.")
    marker = caller.backend.validator.marker(form.subject, time, form.label)
    await _store(caller, form, marker, questions.about_date(time))


@router.post("/markers/remove", status_code=204)
async def remove_marker(caller: Responder, form: MarkerRemovalForm) -> None:
    """Take away the marker with this time and label. The journal keeps it."""
    chart = await caller.chart(form.subject)
    # Not by the clock rules, since a marker may have been there for over a year.
    standing = [marker for span in chart.spans for marker in span.markers]
    events = (entry.event for entry in (await _news(caller, form)).entries)
    just_removed = [(e.time, e.label) for e in events if isinstance(e, Marker) and e.removed]
    for time, label in standing + just_removed:
        if marker_in_words(label) == form.label and form.time in (iso(time), time):
            if (time, label) in standing:
                removal = Marker(subject=form.subject, time=time, label=label, removed=True)
                await _store(caller, form, removal)
            return
    raise HTTPException(404, "There is no such marker. A colleague may have just removed it.")


@router.post("/voids", status_code=204)
async def void(caller: Responder, form: VoidForm) -> None:
    """Withdraw the values timed from `first` to `last`, both included. The journal keeps them."""
    chart, profile = await caller.chart(form.subject), caller.backend.pipeline.profile
    channel = None if form.channel is None else caller.channel(form.channel)
    first, last = _time(caller, form.first), _time(caller, form.last)
    if last < first:
        raise InputError("The span ends before it begins.")
    if form.stay is not None:
        await _check_within_stay(caller, form, chart, first)
    event = Void(subject=form.subject, first=first, last=last, channel=channel, reason=form.reason)
    within = chart.columns.get().between(first, last)
    times = (within.of(profile.index[channel]) if channel else within).times
    asked = [*questions.about_void(times), *about_paging(caller, event)]
    if len(times) or not (await _news(caller, form)).has_done(event):
        await _store(caller, form, event, asked)


@router.post("/known", status_code=204)
async def mark_known(caller: Responder, form: KnownForm) -> None:
    """For this stay a condition is known or does not apply. It stays visible and does not page."""
    await _open_stay(caller, form)
    mark = MarkKnown(**form.model_dump(include=set(MarkKnown.model_fields)))
    marked = [mark.condition] if mark.known else []
    await _store(caller, form, mark, about_known(caller, form.subject, marked))


async def _store(caller: Session, form: Form, event: Event, *slips: Iterable[str]) -> None:
    profile, news = caller.backend.pipeline.profile, await _news(caller, form)
    news = news.without(caller.user.name) if form.acted else news
    questions.ask(form, about_subject(profile, news, event, caller.user.name), *slips)
    await caller.submit(event)


async def _news(caller: Session, form: Form) -> News:
    if (seen := form.seen) is None:
        return News()
    news = await caller.read(lambda history: news_of(history, form.subject, seen))
    await caller.audit("viewed", [form.subject] if news.entries or news.alerts else [])
    return news


def _time(caller: Session, given: object) -> Millis:
    return now() if given is None else caller.backend.validator.time(given, now())


def _time_after(caller: Session, given: object, earlier: Millis | None) -> Millis:
    """The time of something that must follow `earlier`.

    It is put just after `earlier` if no time is given and a device's clock runs ahead, or if it
    is given as the minute of `earlier`, since a form has no seconds.
    """
    time = _time(caller, given)
    if earlier is None:
        return time
    if given is None or (time < earlier and time == earlier - earlier % MINUTE):
        return max(time, earlier + 1)
    return time


async def _open_stay(caller: Session, form: Form) -> tuple[Chart, Span]:
    subject = caller.backend.subject(form.subject)
    span = subject.view.span if subject else None
    if subject and span and form.stay in (None, span.number):
        return subject.chart, span
    profile, entries = caller.backend.pipeline.profile, (await _news(caller, form)).entries
    why = [f"Meanwhile, {deed(profile, e)}." for e in entries if isinstance(e.event, Discharge)]
    if span:
        over = f"That stay is over, and {form.subject} has begun another. Nothing was stored."
        raise HTTPException(409, " ".join([*why, over]))
    if form.stay and not why:
        why = ["A colleague may have just discharged them."]
    raise HTTPException(404, " ".join([f"There is no open stay for {form.subject}.", *why]))


async def _check_within_stay(caller: Session, form: Form, chart: Chart, time: Millis) -> None:
    _, span = await _open_stay(caller, form)
    times = span.stay(form.subject, chart.columns.get()).measurements.times
    began = int(times[0]) if len(times) else chart.newest or time
    if time < began - (longest := caller.backend.pipeline.profile.longest_gap):
        gap = in_words(longest)
        raise InputError(f"{iso(time)} is over {gap} before this stay began. Check the date.")
    if time < span.first:
        raise InputError(f"{iso(time)} is before the previous stay ended. Check the date.")


def _reading(caller: Session, form: ReadingForm) -> Reading:
    check_subject(form.subject)
    problems: list[Problem] = []
    time = _time(caller, form.time)
    # Correcting a replayed reading must not make the replay look old.
    subject = caller.backend.subject(form.subject)
    replayed = bool(subject and subject.state.replay_shift)
    reading = caller.backend.validator.reading(
        form.subject, time, form.values, problems, replayed=replayed
    )
    _refuse(problems)
    if reading is None:
        raise InputError("A reading needs one or more values.")
    return reading


def _with_amounts_added(caller: Session, chart: Chart, reading: Reading) -> Reading:
    """A channel has one value for each time, so two amounts with one time become their sum."""
    profile, there = caller.backend.pipeline.profile, chart.columns.at(reading.time)
    sums = {
        name: value + there.get(profile.index[name], 0)
        for name, value in reading.values.items()
        if profile.channels[name].kind == "amount"
    }
    return reading.model_copy(update={"values": reading.values | sums})


def _admission(caller: Session, form: Form, time: Millis, update: bool) -> Admission:
    problems: list[Problem] = []
    given = dict(form) | {"update": update}
    admission = caller.backend.validator.admission(form.subject, time, given, problems)
    _refuse(problems)
    return admission


def _refuse(problems: list[Problem]) -> None:
    if problems:
        raise InputError("\n".join([*(each.text for each in problems), "Nothing was stored."]))
