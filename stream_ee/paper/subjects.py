"""Cases from a lab's own recordings: one for each subject, one row for each slot."""

from collections.abc import Callable, Mapping, Sequence

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile
from stream_ee.clinical.simulated import is_simulated
from stream_ee.cohorts.labels import died_first
from stream_ee.cohorts.onsets import check_subjects, outcome_by_stay
from stream_ee.cohorts.score import stays_of
from stream_ee.cohorts.words import some
from stream_ee.features.slots import slot_table
from stream_ee.formats.outcomes import Outcome
from stream_ee.formats.recording import Recording
from stream_ee.paper.cases import Series, SeriesSet


def from_recordings(
    recordings: Sequence[Recording],
    outcomes: Mapping[str, Outcome],
    profile: Profile,
    condition: Condition,
    channels: Sequence[str],
    warn: Callable[[str], None],
) -> SeriesSet:
    """Only a subject's first stay is used. It is ill if an onset belongs to that stay."""
    names = list(dict.fromkeys(_known(profile, name) for name in channels or profile.ee_channels))
    columns = [profile.index[name] for name in names]
    cases, unlabelled, simulated = [], [], False
    for warning in check_subjects(outcomes, (each.subject for each in recordings)):
        warn(warning)
    for recording in sorted(recordings, key=lambda each: each.subject):
        subject = recording.subject
        first, *later = stays = stays_of(recording)
        outcome = outcome_by_stay(stays, outcomes, recording.outcomes)[0]
        onsets = outcome.onsets
        if condition not in onsets or died_first(outcome, condition, profile.conditions[condition]):
            unlabelled.append(subject)
            continue
        simulated |= is_simulated(first)
        if later:
            warn(f"{subject} has {len(later) + 1} stays, and only the first is used.")
        rows = slot_table(profile, first)[1][:, columns]
        cases.append(Series(subject, rows, bool(onsets[condition])))
    if not cases:
        raise InputError(
            f"No subject has an outcome for {condition}. Give --outcomes, a table of "
            "subject,condition,onset with an empty onset where it never happened."
        )
    if unlabelled:
        warn(f"Left out {len(unlabelled)} with no outcome for {condition}: {some(unlabelled)}.")
    return SeriesSet(cases, names, condition, simulated)


def _known(profile: Profile, name: str) -> str:
    if (found := profile.find(name)) is None:
        raise InputError(f"--channel: {profile.unknown(name)}")
    return found.name
