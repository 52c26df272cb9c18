"""The alerts that a daemon would have sent for some events, found by running its engine."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple, Self

from stream_ee.clinical.time import DAY, SECOND
from stream_ee.engine.alert import Alert, Change
from stream_ee.engine.engine import BatchResult, Engine, Timing
from stream_ee.events.inputs import Entry, Tick
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import Pipeline

PAUSE = 5 * SECOND
"""After this the engine has stopped waiting for the rest of a reading."""
UNATTENDED = Timing(escalate_after=10_000 * DAY)
"""Nobody answers a recording's alerts, so there are no reminders of unanswered ones."""
_BATCH = 2048


class Alerts(NamedTuple):
    """One subject's clinical alerts. A recording's gaps raise no `no_data`."""

    changes: list[Change]
    """Each time that one is raised, escalated as the subject worsens, or resolved."""
    noted: dict[str, Alert]
    """Those that changed with nobody told, as a notice does when it is held for another reason."""

    @classmethod
    def of(cls, results: Iterable[BatchResult]) -> Self:
        changes: list[Change] = []
        noted: dict[str, Alert] = {}
        for result in results:
            changes += (c for c in result.changes if c.alert.is_clinical and not c.withheld)
            noted |= {id: alert for id, alert in result.noted.items() if alert.is_clinical}
        return cls(changes, noted)


def folded(pipeline: Pipeline, entries: Iterator[Entry]) -> Iterator[BatchResult]:
    engine = Engine(pipeline, UNATTENDED)
    while batch := list(islice(entries, _BATCH)):
        yield engine.fold(batch)


def entries_of(pipeline: Pipeline, recording: Recording) -> Iterator[Entry]:
    """What a daemon's journal would hold: each message as it arrives, and a tick in each pause."""
    for timed, following in pairwise(chain(recording.timed_messages(pipeline.profile), [None])):
        assert timed is not None
        arrived, message = timed
        yield Entry(arrived, message)
        if following is None or following[0] > arrived + PAUSE:
            yield Entry(arrived + PAUSE, Tick())
