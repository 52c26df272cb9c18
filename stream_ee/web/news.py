"""One rule for every action: it says what its sender saw, and asks if that has changed.

A stay, a reading and an alert are each shown with a `version`, which an action gives back as
`seen`. What has been stored since is its news. Events are compared, and not states, because
"Mark as known" and then "Page again" leave the state as it was, and are still a decision.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self, get_args

from stream_ee.clinical.condition import default_label, in_a_sentence
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.time import iso
from stream_ee.engine.alert import SNOOZE_OVER, UNANSWERED, Change
from stream_ee.events.inputs import (
    VERDICTS,
    Acknowledge,
    Admission,
    Detail,
    Discharge,
    Entry,
    Event,
    Marker,
    MarkKnown,
    Reading,
    Void,
)
from stream_ee.store.history import History
from stream_ee.web.deeds import deed
from stream_ee.web.views.treatment import treatment_kinds

_REMINDERS = UNANSWERED, SNOOZE_OVER
"""Such a page says nothing that the one before did not."""


class News(NamedTuple):
    """What has happened to a subject since a version."""

    entries: Sequence[Entry] = ()
    alerts: Sequence[tuple[Sequence[Change], int]] = ()
    """For each alert that has changed: all its changes, and its own version before those."""

    def without(self, user: str) -> Self:
        return self._replace(entries=[entry for entry in self.entries if entry.by != user])

    def has_done(self, action: Event) -> bool:
        """Whether someone has just done the very same."""
        return any(_is_the_same(action, entry.event) for entry in self.entries)


def version_of(history: History, subject: str) -> str:
    """Read it before whatever is shown with it, so that a race can only cause a question."""
    return "-".join(map(str, history.last_stored(subject)))


def news_of(history: History, subject: str, seen: str) -> News:
    arrived, changed = map(int, seen.split("-"))
    oldest = {each.alert.id: each.alert for each in history.changes_since(subject, changed)[::-1]}
    return News(
        history.entries_since(subject, arrived),
        [(history.changes(alert), alert.version - 1) for alert in oldest.values()],
    )


def about_subject(profile: Profile, news: News, action: Event, user: str) -> Iterator[str]:
    """The news that the action would undo, repeat or silence."""
    bearing: list[Entry] = []
    for entry in news.entries:
        if _is_the_same(action, entry.event):
            bearing.clear()
        elif _bears_on(profile, action, entry, user):
            bearing.append(entry)
    yield from dict.fromkeys(_told(profile, action, entry) for entry in bearing)
    for changes, seen in news.alerts:
        alert = changes[-1].alert
        if alert.state != "resolved" and _silences(action, alert.condition):
            name = in_a_sentence(alert.label or default_label(alert.condition))
            yield from about_alert(changes, seen, action, f"the {name} alert")


def about_alert(
    changes: Sequence[Change], seen: int, action: Event, name: str = "it"
) -> Iterator[str]:
    """The news of one alert, whose `changes` are all that it has had."""
    before = [each.alert for each in changes if each.alert.version <= seen]
    since = changes[len(before) :]
    stage = before[-1].current.kdigo_stage if before else None
    for change in since:
        said = change.alert.current
        why = f": {'; '.join(said.reasons)}" if said.reasons else ""
        if before and (said.kdigo_stage or 0) > (stage or 0):
            stage = said.kdigo_stage
            yield f"Meanwhile, {name} has risen to stage {stage}{why}."
        elif change.is_page and change.by and isinstance(action, Acknowledge):
            yield f"Meanwhile, {change.by} made {name} page again ({change.note})."
        elif change.is_page and not (change.by or change.note.startswith(_REMINDERS)):
            note = f" ({change.note})" if change.note else ""
            yield f"Meanwhile, {name} paged at {iso(change.at)}{note}{why}."
    if since and since[-1].kind == "acknowledged" and not since[-1].alert.silenced:
        yield from _about_answer(since[-1], action, name)
    if isinstance(action, Acknowledge) and action.verdict:
        yield from _about_verdict(changes, len(before), action)


def _about_answer(answer: Change, action: Event, name: str) -> Iterator[str]:
    """About a colleague's answer that still stands."""
    due, note = answer.alert.due, f" ({answer.note})" if answer.note else ""
    snooze = action.snooze if isinstance(action, Acknowledge) else None
    if due and snooze != due - answer.at:
        effect = "changes" if snooze else "cancels"
        yield (
            f"Meanwhile, {answer.by} snoozed {name} until {iso(due)}{note}. "
            f"This {effect} the snooze."
        )
    elif snooze and not due:
        yield f"Meanwhile, {answer.by} acknowledged {name}{note}. A snooze makes it page again."


def _about_verdict(changes: Sequence[Change], seen: int, action: Acknowledge) -> Iterator[str]:
    verdict, giver = changes[-1].alert.verdict, len(changes) - 1
    while giver > 0 and changes[giver - 1].alert.verdict == verdict:
        giver -= 1
    if verdict and verdict != action.verdict and giver >= seen:
        yield f"Meanwhile, {changes[giver].by} answered “{VERDICTS[verdict]}”. This replaces that."


def _is_the_same(action: Event, other: Event) -> bool:
    unsaid = {"reason", "time"} if isinstance(action, Admission | Discharge) else {"reason"}
    if action.type != other.type:
        return False
    return action.model_dump(exclude=unsaid) == other.model_dump(exclude=unsaid)


def _bears_on(profile: Profile, action: Event, entry: Entry, user: str) -> bool:
    """Whether the sender must know of this entry. A device's routine reading bears on nothing."""
    match action, entry.event:
        case Reading() as mine, Reading() as theirs:
            return any(_clashes(profile, name, mine, theirs, entry.by) for name in mine.values)
        case Reading() as mine, Void() as void:
            return void.covers(mine.time, mine.values)
        case Void() as void, Reading() as theirs:
            return void.covers(theirs.time, theirs.values)
        case _, Acknowledge():
            return False  # It is among its alert's changes.
        case Admission(update=False), Discharge():
            return True
        case Reading() | Void() | Admission() | Marker() | MarkKnown(), other:
            wanted = _settles(action)
            return any(wanted.get(fact, value) != value for fact, value in _settles(other).items())
    # A discharge, like any action with no rule above, minds a move and all that colleagues did.
    is_a_move = not _settles(entry.event).keys().isdisjoint(("bed", "unit"))
    return entry.by != user and (entry.by is not None or is_a_move)


def _clashes(profile: Profile, name: str, mine: Reading, theirs: Reading, by: str | None) -> bool:
    if name not in theirs.values:
        return name in theirs.withdrawn and mine.time == theirs.time
    # A correction of the past does not undo a later entry. Equal amounts or doses count twice.
    is_recent = theirs.time <= mine.time and (by is not None or name == "comfort_care")
    is_dose = treatment_kinds(profile).get(name) == "dose"
    if is_dose and by and mine.values[name]:
        return True  # Two people may chart one dose, each with a time of their own.
    adds = is_dose or profile.channels[name].kind == "amount"
    differs = adds or mine.values[name] != theirs.values[name]
    return differs and (is_recent or mine.time == theirs.time)


def _settles(event: Event) -> dict[str, object]:
    """The facts about a stay that the event decides."""
    match event:
        case Admission():
            details = event.model_dump(include=set(get_args(Detail)), exclude_none=True)
            known = {f"known {condition}": True for condition in event.known}
            return details | dict.fromkeys(event.cleared) | known
        case MarkKnown():
            return {f"known {event.condition}": event.known}
        case Marker():
            return {f"marker {event.label}": (event.time, event.removed)}
    return {}


def _silences(action: Event, condition: str) -> bool:
    match action:
        case MarkKnown():
            return action.known and action.condition == condition
        case Reading():
            return bool(action.values.get("comfort_care"))
    return isinstance(action, Discharge)


def _told(profile: Profile, action: Event, entry: Entry) -> str:
    if isinstance(action, Void) and action.first < action.last and entry.by is None:
        # Were each value named, a running monitor would change the question before every answer.
        return "Meanwhile, a device sent values that are within this span."
    return f"Meanwhile, {deed(profile, entry)}."
