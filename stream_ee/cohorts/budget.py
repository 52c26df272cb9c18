"""Finds the alert threshold that keeps a condition's pages within a budget.

The engine itself counts the pages. So a page for a subject who has got clearly worse counts, and
one that comfort care or a known condition withholds does not.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.errors import InputError
from stream_ee.cohorts.alerts import entries_of, folded
from stream_ee.cohorts.monitored import patient_days
from stream_ee.cohorts.playback import is_charted_in_order
from stream_ee.cohorts.progress import Progress, quietly
from stream_ee.cohorts.score import Wanted, score_columns, stays_of
from stream_ee.cohorts.spool import spooled
from stream_ee.cohorts.words import count
from stream_ee.engine.alert import Change
from stream_ee.engine.split_readings import WAIT
from stream_ee.events.inputs import ChartEvent, Entry, MarkKnown, Tick
from stream_ee.formats.recording import Recording
from stream_ee.models.pipeline import Pipeline
from stream_ee.store.archive import Archive

_NEAR_ENOUGH = 0.02
"""This share of a budget may be left unspent, as each further try plays the stays again."""


class Played(NamedTuple):
    changes: list[Change]
    risks: set[float | None]
    """Those that the condition's model gave."""


class Feed(NamedTuple):
    """One subject's events, which can be played any number of times."""

    play: Callable[[Pipeline, Condition], Played]
    days: float


class PageCount(NamedTuple):
    threshold: float
    pages: int
    days: float

    @property
    def rate(self) -> float:
        """Pages in 100 patient-days."""
        return 100 * self.pages / self.days

    def __str__(self) -> str:
        return (
            f"{count(self.pages, 'page')} in {self.days:,.1f} patient-days, "
            f"or {self.rate:,.1f} in 100"
        )


def recorded_feeds(pipeline: Pipeline, recordings: Iterable[Recording]) -> Iterator[Feed]:
    """The recordings wait on disk until they are played."""
    stored = spooled(recordings)

    def play(position: int, pipeline: Pipeline, condition: Condition) -> Played:
        if not is_charted_in_order(recording := stored[position]):
            return _played(entries_of(pipeline, recording), pipeline, condition)
        blocks, changes = score_columns(pipeline, Wanted(alerts=True), [recording])
        risks = np.concatenate([[], *(block[f"{condition}_risk"] for block in blocks)])
        return Played(changes, set(risks[np.isfinite(risks)].tolist()))

    for position, recording in enumerate(stored):
        days = sum(patient_days(pipeline.profile, stay) for stay in stays_of(recording))
        yield Feed(partial(play, position), days)


def archived_feeds(archive: Archive) -> Iterator[Feed]:
    """The events in the order in which they arrived, with late results and corrections."""

    def entries(subject: str) -> Iterator[Entry]:
        tick = None
        for entry in archive.journal(subject):
            if isinstance(entry.event, ChartEvent | MarkKnown):
                if tick and tick.arrived <= entry.arrived:
                    yield tick
                yield entry
                # At this tick the engine stops waiting for the rest of a reading.
                tick = Entry(entry.arrived + WAIT, Tick())
        if tick:
            yield tick

    def play(subject: str, pipeline: Pipeline, condition: Condition) -> Played:
        return _played(entries(subject), pipeline, condition)

    for subject in archive.subjects():
        days = sum(patient_days(archive.profile, stay) for stay in archive.stays(subject))
        yield Feed(partial(play, subject), days)


def _played(entries: Iterator[Entry], pipeline: Pipeline, condition: Condition) -> Played:
    played = Played([], set())
    for result in folded(pipeline, entries):
        played.changes.extend(result.changes)
        played.risks.update(issued.assessment.risk(condition) for issued in result.issued)
    return played


class PageCounter:
    """Counts one condition's pages at any threshold, as if nobody had answered them."""

    def __init__(
        self,
        pipeline: Pipeline,
        condition: Condition,
        feeds: Iterable[Feed],
        progress: Progress = quietly,
    ) -> None:
        self._pipeline, self._condition, self._progress = pipeline, condition, progress
        self._feeds = list(feeds)
        self._days = sum(feed.days for feed in self._feeds)
        silenced = pipeline.with_threshold(condition, 1)
        played = [
            self._play(silenced, feed)
            for feed in progress(self._feeds, "Scoring", len(self._feeds))
        ]
        self._fewest = [pages for pages, _ in played]
        self._risks = [risks for _, risks in played]
        self._counted: dict[tuple[int, int], int] = {}
        if not any(map(len, self._risks)):
            raise InputError(
                f"{pipeline.profile.labels[condition]}: the model gives no risk for any of "
                "these stays, so there are no pages to count. `stream-ee score` says why."
            )
        if not self._days:
            raise InputError(
                "These stays have no vital sign, and so no monitored time to count pages over. "
                'Give `kind = "vital"` to the channels that your monitors chart.'
            )

    def at(self, threshold: float) -> PageCount:
        pipeline, pages = self._pipeline.with_threshold(self._condition, threshold), 0
        subjects = range(len(self._feeds))
        for subject in self._progress(subjects, f"Counting pages at {threshold:g}", len(subjects)):
            # A subject is played again only if the threshold has passed one of its risks.
            key = subject, int((self._risks[subject] >= threshold).sum())
            if not key[1]:
                self._counted[key] = self._fewest[subject]
            elif key not in self._counted:
                self._counted[key], _ = self._play(pipeline, self._feeds[subject])
            pages += self._counted[key]
        return PageCount(threshold, pages, self._days)

    def within(self, budget: float) -> PageCount:
        """A threshold that spends `budget`, in pages in 100 patient-days, and no more.

        The search starts from the top, because a very low threshold also sends few pages: each
        subject's alert then begins at once and never ends.
        """
        name, fewest = self._pipeline.profile.labels[self._condition], self.at(1)
        if fewest.rate > budget:
            raise InputError(
                f"{name}: a budget of {budget:g} cannot be met. Established AKI pages "
                f"whatever the threshold, and here that alone gives {fewest}. Give a larger "
                "budget, or mark the condition as known in those who already have it."
            )
        risks, allowed = np.unique(np.concatenate(self._risks))[::-1], budget * self._days / 100
        if (best := self.at(float(risks[0]))).rate > budget:
            raise InputError(
                f"{name}: a budget of {budget:g} leaves the model no page. Even its highest risk "
                f"gives {best}. Give a larger budget, or more stays."
            )
        # The positions in `risks` that are known to be within the budget, and over it.
        low, high, over = 0, len(risks), None
        while high - low > 1 and allowed - best.pages >= max(1, _NEAR_ENOUGH * allowed):
            if over:
                share = (int(allowed) - best.pages) / (over.pages - best.pages)
                position = low + round(np.clip(share, 0.25, 0.75) * (high - low))
            else:
                position = round((low + 1) * np.clip(allowed / (best.pages or 1), 1.5, 4))
            position = min(max(position, low + 1), high - 1)
            if (found := self.at(float(risks[position]))).rate > budget:
                high, over = position, found
            else:
                low, best = position, found
        if low == len(risks) - 1:
            raise InputError(
                f"{name}: a budget of {budget:g} sets no limit. Even with everyone always at "
                f"`alert` there are only {best}. Give a smaller budget."
            )
        return best

    def _play(self, pipeline: Pipeline, feed: Feed) -> tuple[int, NDArray[np.float64]]:
        """The number of pages, and the distinct risks that the model gave."""
        changes, risks = feed.play(pipeline, self._condition)
        pages = sum(
            change.is_page and not change.withheld
            for change in changes
            if change.alert.condition == self._condition
        )
        return pages, np.array(list(risks - {None, 0, 1}), float)
