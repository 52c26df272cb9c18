"""Which stay an onset belongs to. Every command that takes outcomes asks here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from stream_ee.clinical.condition import Condition, default_label
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.stay import Stay
from stream_ee.clinical.time import DAY, HOUR, Millis, iso
from stream_ee.cohorts.words import some
from stream_ee.events.replayed import replay_shifts
from stream_ee.formats.outcomes import Outcome
from stream_ee.formats.recording import Recording

FURTHEST = 48 * HOUR
"""How far before or after a stay an onset may lie, and still belong to it."""

Period: TypeAlias = tuple[Millis, Millis]


def outcome_by_stay(
    stays: Sequence[Stay],
    outcomes: Mapping[str, Outcome],
    carried: Mapping[Condition, Millis | None] = {},
    periods: Sequence[Period] = (),
) -> list[Outcome]:
    """The outcome of each of one subject's stays.

    Each onset belongs to the nearest stay, and one that is near none raises `InputError`. Stays
    after the last onset are unlabelled, and the subject's other stays had none. A death or another
    endpoint belongs to the last stay.

    `carried` are the onsets in the recording itself. They count for each condition that `outcomes`
    does not mention. `periods` are the stays' first and last times, by default their readings'.
    """
    if not stays:
        return []
    subject = stays[0].subject
    periods = periods or [
        (int(s.measurements.times[0]), int(s.measurements.times[-1])) for s in stays
    ]
    shifts = {shift for stay in stays for shift in replay_shifts(stay.markers).values()}
    whole = outcomes.get(subject, Outcome({}))
    given, carried = whole.onsets, {} if whole.excluded else carried
    own = {condition: () if at is None else (at,) for condition, at in carried.items()}
    by_stay = [whole._replace(onsets={}, endpoints={}, end=None) for _ in stays[:-1]]
    by_stay.append(whole._replace(onsets={}))
    for condition, onsets in (own | given).items():
        # After a replay, the onsets may be on the recording's clock or on the replay's.
        moved = sorted(onset + shift for onset in onsets for shift in shifts)
        if moved and not _strays(moved, periods):
            onsets = tuple(moved)
        if condition in given and (strays := _strays(onsets, periods)):
            raise InputError(_matches_no_stay(subject, condition, strays[0], periods))
        homes = {onset: periods.index(_nearest(onset, periods)) for onset in onsets}
        labelled = 1 + max(homes.values(), default=len(stays))
        for position, outcome in enumerate(by_stay[:labelled]):
            outcome.onsets[condition] = tuple(at for at in onsets if homes[at] == position)
    return by_stay


def with_weight(recording: Recording, outcomes: Mapping[str, Outcome]) -> Recording:
    """A recording that gives no weight takes the one in the outcomes."""
    outcome = outcomes.get(recording.subject)
    if not outcome or not outcome.weight_kg or recording.demographics.weight_kg:
        return recording
    return recording._replace(
        demographics=recording.demographics._replace(weight_kg=outcome.weight_kg)
    )


def check_subjects(outcomes: Mapping[str, Outcome], recorded: Iterable[str]) -> list[str]:
    """Warnings about subjects with an outcome but no stay.

    Raises `InputError` if that is true of them all, or of all those with an onset.
    """
    recorded = sorted(recorded)
    absent = outcomes.keys() - recorded
    ill = {subject for subject, outcome in outcomes.items() if any(outcome.onsets.values())}
    for subjects, having in (set(outcomes), "in the outcomes"), (ill, "with an onset"):
        if subjects and subjects <= absent:
            raise InputError(
                f"No subject {having} ({some(sorted(subjects))}) is among those recorded "
                f"({some(recorded)}). The names must match exactly."
            )
    if absent:
        return [f"These subjects have an outcome but no recording: {some(sorted(absent))}."]
    return []


def _distance(onset: Millis, period: Period) -> Millis:
    return max(period[0] - onset, onset - period[1], 0)


def _nearest(onset: Millis, periods: Sequence[Period]) -> Period:
    return min(periods, key=lambda period: _distance(onset, period))


def _strays(onsets: Iterable[Millis], periods: Sequence[Period]) -> list[Millis]:
    return [at for at in onsets if _distance(at, _nearest(at, periods)) > FURTHEST]


def _matches_no_stay(
    subject: str, condition: Condition, onset: Millis, periods: Sequence[Period]
) -> str:
    first, last = period = _nearest(onset, periods)
    side = "before" if onset < first else "after"
    return (
        f"{default_label(condition)}: the onset of {subject} at {iso(onset)} matches no stay. "
        f"It is {_distance(onset, period) / DAY:,.0f} days {side} the nearest, which runs from "
        f"{iso(first)} to {iso(last)}. Check its date, --timezone and --time-unit. "
        "For a condition present on admission, give the time of admission."
    )
