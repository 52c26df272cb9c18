"""Stores what requests hold, and says what became of each entry."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import Millis
from stream_ee.engine.engine import BatchResult
from stream_ee.events.clock_change import IN_DOUBT, doubt_about, other_meaning
from stream_ee.events.ids import Authorities, PatientIds, kept_apart
from stream_ee.events.inputs import Admission, Discharge, Entry, Event, Reading, Unusable
from stream_ee.events.problem import Problem, uncharted
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.validation import Validator
from stream_ee.formats.fhir.records import HospitalVisit, Record, Result
from stream_ee.formats.fhir.results import is_an_end
from stream_ee.sources.fhir.diagnoses import DiagnosisChanges
from stream_ee.sources.fhir.doubtful_hour import settled
from stream_ee.sources.fhir.early import EarlyChanges
from stream_ee.sources.fhir.readings import ReadingChanges
from stream_ee.sources.fhir.request import Receipt, Request, RequestReader
from stream_ee.sources.fhir.stays import OTHER_UNIT, StayChanges
from stream_ee.sources.gathering import Gathering
from stream_ee.sources.source import BATCH
from stream_ee.store import refusals
from stream_ee.store.authorities import AuthorityRecords
from stream_ee.store.early_messages import EarlyMessages
from stream_ee.store.fhir_records import FhirRecords, RecordRow, record_rows
from stream_ee.store.writer import Writer

SOURCE = "fhir"

_SMALL_BODY = 8192
"""Up to this many bytes, a body takes less time to read than to hand to a thread."""


class _Post(NamedTuple):
    body: bytes
    source: str


class _Plan(NamedTuple):
    """What one request changes."""

    request: Request
    source: str
    arrived: Millis
    entries: list[Entry]
    rows: list[RecordRow]
    answer: asyncio.Future[Receipt]


class FhirIntake:
    """Requests that arrive together share their commits, if none bears on another."""

    def __init__(
        self,
        validator: Validator,
        timezone: str | None,
        pseudonyms: Pseudonyms,
        writer: Writer,
        record: Callable[
            [Sequence[Entry], Sequence[refusals.RefusedInput]], Awaitable[BatchResult]
        ],
        units: Sequence[str],
        has_open_stay: Callable[[str], bool],
        authorities: Authorities | None = None,
    ) -> None:
        self._authorities, self._owners = authorities, AuthorityRecords(writer.db)
        self._units, self._has_open_stay = units, has_open_stay
        self._validator = validator
        self._reader = RequestReader(validator, timezone, pseudonyms)
        self._stored, self._record = FhirRecords(writer.db), record
        self._writer, self._early = writer, EarlyMessages(writer.db)
        self._last: Millis = 0
        self._waiting: Gathering[_Post, Receipt] = Gathering()
        self._taking: asyncio.Task[None] | None = None

    async def take(self, body: bytes, sender: str, connection: Hashable = None) -> Receipt:
        """Returns once all is stored. A body that cannot be read at all raises a `Refusal`.

        A stored refusal names its `sender`, and holds nothing of the body.
        """
        answer = self._waiting.add(connection, _Post(body, f"FHIR from {sender}"))
        # A task of its own, so that a sender who gives up stops no other's request.
        if not self._taking or self._taking.done():
            self._taking = asyncio.create_task(self._take_all())
        return await answer

    async def _take_all(self) -> None:
        while group := await self._waiting.take():
            try:
                async with self._writer.exclusive(SOURCE):
                    await self._take_group(group)
            except Exception as error:
                for _, answer in group:
                    _fail(answer, error)

    async def _take_group(self, group: list[tuple[_Post, asyncio.Future[Receipt]]]) -> None:
        """A plan rests on what is stored, so whatever may bear on it is stored first."""
        plans: list[_Plan] = []
        for (body, source), answer in group:
            # Each request has a time of its own, since of two corrections the later one stands.
            arrived = now()
            self._last = max(arrived, self._last + 1)
            try:
                request = await self._read(body, source, arrived)
            except Exception as error:
                _fail(answer, error)
                continue
            if not all(request.is_apart_from(each.request) for each in plans):
                await self._store(plans)
                plans = []
            try:
                plans.append(
                    _Plan(request, source, arrived, *await self._plan(request, arrived), answer)
                )
            except Exception as error:
                _fail(answer, error)
            if len(body) > _SMALL_BODY:  # Its answer need not wait for the next to be read.
                await self._store(plans)
                plans = []
        await self._store(plans)

    async def _read(self, body: bytes, source: str, arrived: Millis) -> Request:
        try:
            return await self._read_with_stored_ids(body, arrived)
        except Refusal as refusal:
            refused = refusals.RefusedInput(arrived, source, None, refusal.code, refusal.text)
            await self._record([], [refused])
            raise

    async def _read_with_stored_ids(self, body: bytes, arrived: Millis) -> Request:
        stored = partial(self._owners.of, "fhir")
        if len(body) <= _SMALL_BODY:
            return self._reader.read(body, arrived, PatientIds(self._authorities, stored))
        # A thread must not use the store. That seldom changes a name, so it is asked afterwards.
        request = await asyncio.to_thread(
            self._reader.read, body, arrived, PatientIds(self._authorities)
        )
        known = {id.name: stored(id.name) for id in request.ids.claimed}
        ids = PatientIds(self._authorities, lambda number: known.get(number, {}))
        if ids.agrees_with(request.ids):
            request.ids = ids
            return request
        ids = PatientIds(self._authorities, lambda number: known.get(number, {}))
        return await asyncio.to_thread(self._reader.read, body, arrived, ids)

    async def _plan(self, request: Request, arrived: Millis) -> tuple[list[Entry], list[RecordRow]]:
        if request.receipt.rejected:
            told = self._uncharted(request, self._has_open_stay)
            return [Entry(arrived, each, source=SOURCE) for each in told], []
        receipt, stays = request.receipt, StayChanges(self._stored, arrived, self._units)
        self._settle_times(request)
        for each in request.people:
            stays.add_person(each)
        for position, record in request.records:
            if isinstance(record, HospitalVisit):
                with receipt.noting(position):
                    stays.add_visit(record)
        stay_events = stays.events()
        results: list[Result] = []
        if self._units:
            early = EarlyChanges(self._early, self._validator.resolver, request.ids, arrived)
            self._leave_out_other_patients(request, stays, stay_events, early)
            for write in early.writes():
                await self._writer.write(write)
            for note in stay_events:
                if _extends_a_stay(note):
                    results += early.results(note.subject, stays)
                    request.critical[note.subject] += early.critical(note.subject, note.time)
        earlier = list(results)
        results += [each for _, each in request.records if isinstance(each, Result)]
        readings = ReadingChanges(self._validator.resolver, self._stored, results)
        for result in earlier:
            with suppress(Refusal):
                readings.add(result)
        for position, record in request.records:
            if isinstance(record, Result):
                # A dose that is taken back need not have had an end.
                with suppress(Refusal) if is_an_end(record) else receipt.noting(position):
                    readings.add(record)
        events = sorted([*stay_events, *readings.readings(self._last)], key=_in_order)
        diagnoses = DiagnosisChanges(self._stored, request.diagnoses, self._has_open_stay)
        events = list(diagnoses.with_marks(events))
        usable = {result.subject for result in results if result.values}
        unusable = [
            Unusable(subject=subject, reason=reason)
            for subject, reason in request.unusable.items()
            if subject not in usable
        ]
        told = self._uncharted(
            request,
            lambda name: (
                self._has_open_stay(name) or stays.is_monitored(name, arrived) or name in usable
            ),
        )
        entries = [Entry(arrived, event, source=SOURCE) for event in (*events, *unusable, *told)]
        named = {each.subject for each in (*stays.records, *diagnoses.new)}
        await self._claim_ids(request, usable | named)
        changed: list[tuple[Record, bool]] = [*stays.records.items(), *readings.records()]
        changed += [(each, True) for each in diagnoses.new]
        return entries, [row for each in changed for row in record_rows(*each)]

    async def _store(self, plans: list[_Plan]) -> None:
        """Store them together, and answer each."""
        entries = [entry for plan in plans for entry in plan.entries]
        refused: dict[tuple[str, Millis], str] = {}
        for start in range(0, len(entries), BATCH):
            for entry, reason in (await self._record(entries[start : start + BATCH], [])).refused:
                if isinstance(event := entry.event, Reading | Admission | Discharge):
                    refused[event.subject, event.time] = reason
            await asyncio.sleep(0)
        # After the events: if the daemon dies in between, the sender's retry does both again.
        if rows := [r for plan in plans for r in plan.rows if (r.subject, r.time) not in refused]:
            await self._writer.write(partial(self._stored.save, rows))
        found = []
        for request, source, arrived, *_ in plans:
            for position, record in request.records:
                if why := refused.get((record.subject, record.time)):
                    request.receipt.refuse(position, Refusal("limit", why))
            found += _refusals(request.receipt, source, arrived)
        if found:
            await self._record([], found)
        for plan in plans:
            if not plan.answer.done():
                plan.answer.set_result(plan.request.receipt)

    def _settle_times(self, request: Request) -> None:
        done: dict[str, list[Result]] = defaultdict(list)
        for n, (position, record) in enumerate(request.records):
            if other_meaning(record.time):
                problem = Problem(IN_DOUBT, doubt_about(record.time))
                request.receipt.problems[position].append(problem)
                if isinstance(record, Result):
                    own = done[record.subject]
                    own.append(settled(self._validator.resolver, self._stored, own, record))
                    request.records[n] = position, own[-1]

    def _uncharted(self, request: Request, is_monitored: Callable[[str], bool]) -> list[Event]:
        return [
            event
            for subject, problems in request.critical.items()
            if not (subject and self._units) or is_monitored(subject)
            for event in uncharted(subject, problems)
        ]

    async def _claim_ids(self, request: Request, subjects: set[str]) -> None:
        """Before anything is stored under them, so that no other patient can get their names."""
        if new := {name: own for name, own in request.ids.new.items() if name in subjects}:
            await self._writer.write(partial(self._owners.add, "fhir", new))
        positions = {subject: position for position, subject in request.receipt.subjects.items()}
        for subject in request.ids.kept_apart & new.keys() & positions.keys():
            problem = Problem("two_authorities", kept_apart(subject))
            request.receipt.problems[positions[subject]].append(problem)

    def _leave_out_other_patients(
        self,
        request: Request,
        stays: StayChanges,
        events: list[Admission | Discharge],
        early: EarlyChanges,
    ) -> None:
        """Their readings would open stays. A revision of a stored result is always kept."""
        leaving = {e.subject for e in events if isinstance(e, Discharge) and not e.cancelled}
        kept = []
        for position, record in request.records:
            subject = record.subject
            if (
                isinstance(record, HospitalVisit)
                or (self._has_open_stay(subject) and subject not in leaving)
                or stays.is_monitored(subject, self._last)
                or stays.counts(self._validator.profile, record)
                or self._stored.find(Result, record.id)
            ):
                kept.append((position, record))
            else:
                text = "Observations of patients outside your units are ignored: see fhir_units"
                request.receipt.refuse(position, Refusal(OTHER_UNIT, text))
                request.unusable.pop(subject, None)
                early.keep(record)
        request.records = kept
        for name, problems in request.critical.items():
            if name and not (self._has_open_stay(name) or stays.is_monitored(name, self._last)):
                early.keep_critical(name, [each for each in problems if each.critical])


def _fail(answer: asyncio.Future[Receipt], error: Exception) -> None:
    if not answer.done():
        answer.set_exception(error)


def _refusals(receipt: Receipt, source: str, arrived: Millis) -> list[refusals.RefusedInput]:
    found = [
        refusals.RefusedInput(arrived, source, receipt.subjects.get(position), code, text)
        for position, problems in receipt.problems.items()
        for code, text, *_ in problems
        if code != "not_used"
    ]
    # Most of a hospital's feed is about other units. Once for each request is enough.
    ignored = dict.fromkeys(each for each in found if each.code == OTHER_UNIT)
    return [*(each for each in found if each not in ignored), *ignored]


def _extends_a_stay(note: Admission | Discharge) -> bool:
    return note.cancelled if isinstance(note, Discharge) else not (note.update or note.cancelled)


def _in_order(event: Reading | Admission | Discharge) -> tuple[bool, Millis, int]:
    """Cancellations last, so that a stay whose start is corrected does not end in between."""
    kinds = Admission, Reading, Discharge
    time = getattr(event, "issued", None) or event.time
    return getattr(event, "cancelled", False), time, kinds.index(type(event))
