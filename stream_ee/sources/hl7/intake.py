"""Takes messages from every connection, stores them in batches, and only then acknowledges them."""

import asyncio
import codecs
import sqlite3
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from stream_ee.clinical import channel
from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, Millis, in_words
from stream_ee.events.inputs import HL7, Entry
from stream_ee.events.problem import Problem
from stream_ee.events.times import may_be_our_fault
from stream_ee.events.validation import Validator
from stream_ee.formats.hl7.acknowledge import AHEAD, acknowledgement, batch_of
from stream_ee.formats.hl7.mapping import AdtEvent, Hl7Mapper, Ignored, Merge, Statement
from stream_ee.formats.hl7.message import MAX_BYTES, Hl7Message, message_spans
from stream_ee.formats.hl7.results import Results
from stream_ee.formats.hl7.site import Site
from stream_ee.formats.hl7.times import read_time
from stream_ee.sources.gathering import Gathering
from stream_ee.sources.hl7.listener import Answer, Frame
from stream_ee.sources.hl7.plan import RoutingPlan
from stream_ee.sources.hl7.router import Router
from stream_ee.sources.source import BATCH, Inbox
from stream_ee.store.census import Census
from stream_ee.store.refusals import RefusedInput

NAME = HL7
KEEP_BED_READINGS = 48 * HOUR
"""How late an ADT message may be, and still put a bed's readings with the right patient."""

_UPKEEP_SECONDS = 2
_MOST_NOTICES = 1000


class _Batch(NamedTuple):
    entries: list[Entry]
    refusals: list[RefusedInput]
    writes: list[partial[None]]


class Intake:
    """Everything between a frame and its answer. Frames that arrive together share a commit."""

    def __init__(
        self, inbox: Inbox, census: Census, validator: Validator, site: Site, encoding: str
    ) -> None:
        self._encoding = encoding
        self._inbox, self._census, self._validator, self._site = inbox, census, validator, site
        self._mapper, self._router = (
            Hl7Mapper(validator, site),
            Router(census, site, validator.profile),
        )
        self._waiting: Gathering[Frame, bytes | None] = Gathering()
        self._batch = _Batch([], [], [])
        self._noticed: dict[str, Millis] = {}
        self._held = census.held()
        self._is_key_noted = census.key() is not None

    @property
    def warning(self) -> str | None:
        if not self._held:
            return None
        most = Counter(self._held).most_common(10)
        beds = ", ".join(f"{bed} ({count:,})" for bed, count in most)
        return (
            f"Readings are held, as ADT does not put their patient in the bed at their time: {beds}"
            f"{' and more' if len(self._held) > len(most) else ''}"
        )

    def answer(self, frame: Frame) -> Answer:
        """It is done once all that the frame holds is stored."""
        return self._waiting.add(frame.peer, frame)

    def turn_away(self, sender: str, why: str) -> None:
        self._notice(sender, "connection", f"a connection from {sender} was closed, as {why}")

    async def run(self) -> None:
        loop, upkeep_at = asyncio.get_running_loop(), 0.0
        while True:
            if loop.time() >= upkeep_at:
                await self._upkeep()
                upkeep_at = loop.time() + _UPKEEP_SECONDS
            waiting = await self._waiting.take()
            if waiting or self._batch.refusals:
                await self._answer_all(waiting)
            await asyncio.sleep(0)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(upkeep_at):
                    await self._waiting.wait()

    async def _answer_all(self, waiting: list[tuple[Frame, Answer]]) -> None:
        async with self._census.writer.exclusive(NAME):
            answers = [await self._take(frame) for frame, _ in waiting]
            await self._store()
            for (_, answered), answer in zip(waiting, answers, strict=True):
                if not answered.done():
                    answered.set_result(answer)

    async def _take(self, frame: Frame) -> bytes | None:
        """A frame holds one message, or a batch of them."""
        if frame.data.rfind(b"MSH") <= 0:
            return await self._take_one(frame.data, frame)
        spans = list(message_spans(frame.data)) or [(0, len(frame.data))]
        is_batch = frame.data.lstrip(codecs.BOM_UTF8 + b" \r\n").startswith((b"FHS", b"BHS"))
        if not frame.is_whole or not (is_batch or len(spans) > 1):
            return await self._take_one(frame.data[spans[0][0] : spans[0][1]], frame)
        answers = [await self._take_one(frame.data[start:end], frame) for start, end in spans]
        return batch_of([*filter(None, answers)], now())

    async def _take_one(self, data: bytes, frame: Frame) -> bytes | None:
        message, arrived, error = None, now(), None
        try:
            message = Hl7Message.decode(data, self._encoding)
            if not frame.is_whole:
                raise channel.Refusal("too_large", f"the message is over {MAX_BYTES:,} bytes")
            statements = self._mapper.read(
                message, lambda moment: self._validator.time(moment.isoformat(), arrived)
            )
            for statement in statements:
                error = await self._act(statement, frame, message) or error
        except channel.Refusal as refusal:
            error = Problem(refusal.code, refusal.text)
            self._add(RoutingPlan(problems=[error]), frame, message)
        if error and message and self._is_ahead(message, error, arrived):
            error = error._replace(code=AHEAD)
        return acknowledgement(message, error, arrived)

    def _is_ahead(self, message: Hl7Message, error: Problem, arrived: Millis) -> bool:
        """If MSH-7 agrees with our clock, the time is a slip, and retries would block the feed."""
        if not may_be_our_fault(error.text, arrived):
            return False
        try:
            self._validator.time(read_time(message.header.get(7), "MSH-7").isoformat(), arrived)
        except channel.Refusal:
            return True
        return False

    async def _act(self, statement: Statement, frame: Frame, message: Hl7Message) -> Problem | None:
        if isinstance(statement, Ignored):
            self._notice(frame.peer[0], "not_used", statement.reason)
            return None
        if isinstance(statement, Results):
            if (plan := self._router.results(statement, now())).is_elsewhere:
                self._add(plan, frame, message)
                where = f"the unit {statement.location.unit!r}" if statement.location.unit else ""
                text = f"results for {where or 'other patients'} are ignored: see hl7_units"
                self._notice(frame.peer[0], "other_unit", text)
                # The admission that makes the patient ours may have been refused likewise.
                unplaced = [] if statement.location.unit else statement.problems
                return next((p for p in unplaced if self._is_ahead(message, p, now())), None)
            for code, text, *_ in statement.unused:
                if code != "added":
                    self._notice(frame.peer[0], code, text)
            self._add(plan, frame, message)
            if plan.names_a_subject:
                await self._store()
            return plan.error
        # These read what earlier messages stored, and later ones read what these store.
        await self._store()
        match statement:
            case AdtEvent():
                plan = self._router.adt_event(statement, message.header.get(10), now())
            case Merge():
                plan = self._router.merge(statement, now())
        self._add(plan, frame, message)
        await self._store()
        while plan.subject and (merge := self._router.early_merge(plan.subject, now())):
            self._add(merge, frame, message)
            await self._store()
        return None

    def _add(self, plan: RoutingPlan, frame: Frame, message: Hl7Message | None) -> None:
        """Of a refused message only its label is kept, since the rest may name the patient."""
        arrived, (entries, refusals, writes) = now(), self._batch
        entries += [Entry(arrived, event, None, NAME) for event in plan.events]
        writes += plan.writes
        if plan.problems:
            source, label = f"{NAME} {frame.peer[0]}", message.label.encode() if message else b""
            if message and any(each.code == "wrong_clock" for each in plan.problems):
                source = f"{source} {self._bed(message)}".strip()
            refusals += [
                RefusedInput(arrived, source, plan.subject, code, text, label)
                for code, text in dict.fromkeys(each[:2] for each in plan.problems[:100])
            ]

    def _bed(self, message: Hl7Message) -> str:
        """Each of our beds is a sender of its own, and has a say in what time it is."""
        places = (self._site.location(each) for each in message.segments if each.name == "PV1")
        return next((each.key or "" for each in places if self._site.includes(each)), "")

    def _notice(self, sender: str, code: str, text: str) -> None:
        """Store a reason once an hour. A monitor repeats dozens of unread codes every second."""
        time = now()
        if text not in self._noticed and len(self._noticed) < _MOST_NOTICES:
            self._noticed[text] = time
            self._batch.refusals.append(RefusedInput(time, f"{NAME} {sender}", None, code, text))

    async def _store(self) -> None:
        (entries, refusals, writes), self._batch = self._batch, _Batch([], [], [])
        if entries and not self._is_key_noted:
            writes.append(partial(self._census.set_key, self._site.pseudonyms.fingerprint))
            self._is_key_noted = True
        # A merge may give more entries than fit a batch. Its alerts and the census change with the
        # last of them.
        earlier, last = entries[:-BATCH], entries[-BATCH:]
        for start in range(0, len(earlier), BATCH):
            await self._inbox.record(earlier[start : start + BATCH])
            await asyncio.sleep(0)
        if last or refusals or writes:
            await self._inbox.record(last, refusals, writes)

    async def _upkeep(self) -> None:
        time = now()
        self._noticed = {text: then for text, then in self._noticed.items() if time - then < HOUR}
        if self._census.has_readings_before(time - KEEP_BED_READINGS):
            with suppress(sqlite3.OperationalError):
                await self._forget(time - KEEP_BED_READINGS)
        self._held = self._census.held()

    async def _forget(self, before: Millis) -> None:
        for bed in set(await self._census.writer.write(partial(self._census.forget, before))):
            text = (
                f"readings from the bed {bed} were dropped, as ADT did not say whose they were in "
            )
            self._notice("listener", "dropped", text + in_words(KEEP_BED_READINGS))
