"""Works out which results stand, as Observations are sent again, corrected and withdrawn.

A chart has one value for a subject, time and channel. FHIR may have several Observations there:
a cuff's pressure beside a line's, or a wrong one beside its replacement. So a correction must
find the very Observation that it is about.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.time import Millis
from stream_ee.events.observation import ChannelValue
from stream_ee.events.problem import Problem
from stream_ee.events.readings import one_for_each_channel
from stream_ee.events.resolver import Resolver
from stream_ee.formats.fhir.records import Result, ResultStatus, may_share_ids

Moment: TypeAlias = tuple[str, Millis]
"""A subject and a time."""

MOST_AT_A_MOMENT = 500
"""Values, those of earlier versions included."""


class Versions:
    def __init__(self, known: Iterable[tuple[Result, bool]] = ()) -> None:
        self.at: dict[Moment, dict[Result, bool]] = defaultdict(dict)
        """Every version in order of arrival, with whether it is still the current one."""
        self._current: dict[str, dict[Result, None]] = defaultdict(dict)
        for result, current in known:
            self._set(result, current)

    def add(self, new: Result) -> list[Result]:
        """Returns the new version and those that it replaces, or nothing if it changes nothing."""
        if not new.subject:
            if not (found := self._only_one_like(new, new.only_of)):
                raise Refusal("unknown_resource", "no one stored resource has this id")
            new = found[0]._replace(status=new.status, updated=new.updated, values=())
        there = self.at[new.subject, new.time]
        if new in there:
            return []
        if sum(len(each.values) or 1 for each in (new, *there)) > MOST_AT_A_MOMENT:
            raise Refusal("limit", f"over {MOST_AT_A_MOMENT:,} values have the same time")
        olds = [old for old, current in there.items() if current and _is_version_of(new, old)]
        if not olds and new.status >= ResultStatus.CORRECTED:
            # Its time, patient or code was wrong. Only a correction can say so, as some senders
            # give one id to all their Observations.
            olds = self._only_one_like(new)
        if any(_is_older(new, old) for old in olds):
            return []
        for old in olds:
            self._set(old, current=False)
        self._set(new, current=True)
        return [new, *olds]

    def standing(
        self, resolver: Resolver, moment: Moment, unused: list[Problem]
    ) -> dict[str, ChannelValue]:
        """The value that stands for each channel. Those that give way are added to `unused`."""
        found = []
        for result, current in self.at[moment].items():
            for each in result.values if current and result.status < ResultStatus.WITHDRAWN else ():
                with suppress(Refusal):  # The profile may have changed since it was stored.
                    found.append((result, resolver.value(*each)._replace(issued=result.issued)))
        # Some senders give each version of a test's result a new id.
        latest = {
            (r.codes, v.channel): r.status for r, v in sorted(found, key=lambda f: f[0].status)
        }
        values = []
        for result, value in found:
            is_a_test = result.codes and resolver.profile.channels[value.channel].kind == "lab"
            if is_a_test and result.status < latest[result.codes, value.channel]:
                text = f"{value.channel} gives way to a later version"
                unused.append(Problem("rival", text, value.channel))
            else:
                values.append(value)
        return one_for_each_channel(resolver.profile, values, unused)

    def _only_one_like(self, new: Result, subject: str = "") -> list[Result]:
        own = (each for each in self._current.get(new.id, ()) if subject in ("", each.subject))
        found = list(islice((each for each in own if may_share_ids(new, each)), 2))
        return found if len(found) == 1 else []

    def _set(self, result: Result, current: bool) -> None:
        self.at[result.subject, result.time][result] = current
        for id in filter(None, (result.id, *result.identifiers)):
            if current:
                self._current[id][result] = None
            else:
                self._current[id].pop(result, None)


def _is_version_of(new: Result, old: Result) -> bool:
    """For two results of one moment. Without ids, only channels and values can tell."""
    if new.status == ResultStatus.WITHDRAWN and not (new.id or new.values) and old.codes:
        return not set(new.codes).isdisjoint(old.codes)
    if set(new.channels).isdisjoint(old.channels):
        return False
    if new.id and old.id:
        return new.id == old.id
    sources = [{value.channel for value in each.values} for each in (new, old)]
    if all(sources) and sources[0].isdisjoint(sources[1]):
        return False  # One is a cuff's, say, and the other a line's.
    for result, other in (new, old), (old, new):
        if result.status == ResultStatus.WITHDRAWN:
            same = [each.value for each in result.values] == [each.value for each in other.values]
            return same or (result is new and not new.values)
    return new.status != old.status or new.status != ResultStatus.FINAL


def _is_older(new: Result, old: Result) -> bool:
    if new.updated and old.updated and new.updated != old.updated:
        return new.updated < old.updated
    return new.status < old.status
