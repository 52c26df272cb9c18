"""The source that takes messages from an MQTT broker."""

import asyncio
import math
from collections.abc import Sequence

from paho.mqtt.client import MQTTMessage
from pydantic import BaseModel

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import SECOND, Millis
from stream_ee.events.inputs import BROKER, Entry, SourceDown, SourceUp
from stream_ee.formats.messages.parse import Parser
from stream_ee.logs import log
from stream_ee.sources.broker import Broker
from stream_ee.sources.connection import BrokerError, BrokerTimeout, Connection, connect
from stream_ee.sources.parsed_messages import ParsedMessages
from stream_ee.sources.probe import Probe
from stream_ee.sources.source import Inbox, SourceHealth
from stream_ee.store.refusals import RefusedInput

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 5
"""Seconds between attempts to reconnect."""

_TIME_TO_NOTICE = 6 * SECOND
"""The longest that a broker can have been frozen by the time its connection times out."""

_STATE = "mqtt source"


class _SavedSession(BaseModel):
    """What the daemon remembers of its session at the broker, across restarts."""

    prefixes: set[str]
    """Those that the broker may still have a subscription or queued messages for."""
    read_only_at: str | None
    """The broker and probe topic for which `Probe.read_only` was found to hold, if it was."""


class MqttSource:
    def __init__(
        self,
        broker: Broker,
        prefix: str,
        parser: Parser,
        client_id: str | None = None,
        retention: Millis | None = None,
    ) -> None:
        self.broker, self._prefix, self._parser = broker, prefix, parser
        self._client_id = client_id
        self._retention = math.inf if retention is None else retention
        self._probe = Probe(broker, prefix)
        self._old_prefixes: set[str] = set()
        """Earlier prefixes, under which the broker may still deliver messages."""
        self._to_unsubscribe: set[str] = set()
        self._saved: tuple[object, ...] = ()
        self._outage: str | None = "not connected yet"
        self._warning: str | None = None
        self.confirmed = now()
        """When the broker last showed that it works."""
        self.taken = 0
        """How many messages have been stored or refused, not counting empty ones."""

    def health(self) -> SourceHealth:
        return SourceHealth(BROKER, str(self.broker), self._outage, self._warning)

    async def check(self) -> SourceHealth:
        probe, fault = self._probe, None
        try:
            async with connect(self.broker) as connection:
                await connection.subscribe(f"{self._prefix}/#")
                await probe.send()
                batches = connection.batches()
                while not fault and not await anext(batches):
                    probe.note_quiet_second()
                    fault = probe.advice if probe.proved is False else None
        except BrokerError as error:
            fault = str(error)
        return SourceHealth(BROKER, str(self.broker), fault)

    async def run(self, inbox: Inbox) -> None:
        wait = _FIRST_WAIT
        while True:
            try:
                async with connect(self.broker, self._client_id) as connection:
                    await self._subscribe(connection, inbox)
                    async for batch in connection.batches():
                        await self._take(batch, connection, inbox)
                        wait = _FIRST_WAIT
            except BrokerTimeout as error:
                since = max(self.confirmed, now() - _TIME_TO_NOTICE)
                await self._report_outage(inbox, str(error), since)
            except BrokerError as error:
                await self._report_outage(inbox, str(error), now())
            except Exception:
                await self._report_outage(inbox, "an error in stream-ee: see its log", now())
                raise
            await asyncio.sleep(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    async def _report_outage(self, inbox: Inbox, reason: str, since: Millis) -> None:
        if self._outage != reason:
            self._outage = reason
            log.error("No broker", broker=str(self.broker), reason=reason)
            await inbox.record([Entry(since, SourceDown(reason=f"{self.broker}: {reason}"))])

    async def _subscribe(self, connection: Connection, inbox: Inbox) -> None:
        """Recall the earlier session, subscribe, and send the first probe."""
        probe = self._probe
        if text := inbox.load_state(_STATE):
            saved = _SavedSession.model_validate_json(text)
            self._old_prefixes = saved.prefixes - {self._prefix}
            probe.read_only = saved.read_only_at == f"{self.broker} {probe.topic}"
            if not connection.resumed:
                log.error(
                    "The broker had kept no queue for this daemon, so any reading sent "
                    "while it was away is lost. Does the broker save its data?"
                )
        else:
            # A queue with no record of it was made by a release that never had to publish.
            probe.read_only = connection.resumed
        await connection.subscribe(f"{self._prefix}/#")
        self._save_session(inbox)
        self._to_unsubscribe = set(self._old_prefixes)
        log.info("Subscribed", broker=str(self.broker), topic=f"{self._prefix}/#")
        probe.proved = None
        await probe.send()

    def _save_session(self, inbox: Inbox) -> None:
        if (state := (self._probe.read_only, *self._old_prefixes)) != self._saved:
            saved = _SavedSession(
                prefixes={self._prefix, *self._old_prefixes},
                read_only_at=f"{self.broker} {self._probe.topic}" if state[0] else None,
            )
            if inbox.save_state(_STATE, saved.model_dump_json()):
                self._saved = state

    async def _take(
        self, batch: Sequence[MQTTMessage], connection: Connection, inbox: Inbox
    ) -> None:
        arrived, probe = now(), self._probe
        entries, refusals = self._parse(batch, arrived)
        if not batch:
            probe.note_quiet_second()
            self._old_prefixes &= self._to_unsubscribe
        works = probe.proved or probe.read_only
        # Not before the new prefix works, so that a mistyped one loses no reading.
        while works and self._to_unsubscribe:
            connection.unsubscribe(f"{self._to_unsubscribe.pop()}/#")
        if works and self._outage:
            entries.insert(0, Entry(arrived, SourceUp()))
        if entries or refusals:
            await inbox.record(entries, refusals)
        self.taken += sum(1 for message in batch if message.payload)
        if works:
            self._outage, self.confirmed = None, arrived
            self._warn_while_unproved()
        elif probe.proved is False:
            await self._report_outage(inbox, probe.advice, arrived)
        self._save_session(inbox)
        if probe.due:
            await probe.send()

    def _warn_while_unproved(self) -> None:
        if self._probe.proved is not False:
            self._warning = None
        elif not self._warning:
            self._warning = f"Cannot prove that readings get through: {self._probe.advice}"
            log.warning(self._warning, broker=str(self.broker))

    def _parse(
        self, batch: Sequence[MQTTMessage], arrived: Millis
    ) -> tuple[list[Entry], list[RefusedInput]]:
        parsed, heard = ParsedMessages(self._parser), False
        for delivered in batch:
            topic, payload = delivered.topic, bytes(delivered.payload)
            if not payload and topic == self._probe.topic:
                self._probe.note_return()
                continue
            prefix = self._prefix_of(topic)
            heard |= prefix == self._prefix
            # Retained, it comes at every subscription, and would bring a deleted subject back.
            oldest = arrived - self._retention if delivered.retain else -math.inf
            parsed.add(prefix, topic, payload, arrived, oldest)
        if heard:
            self._probe.note_message()
        return parsed.entries, parsed.refusals

    def _prefix_of(self, topic: str) -> str:
        """The prefix, or the earlier one under which the broker had queued this message."""
        prefix = topic.rsplit("/", 2)[0]
        if prefix == self._prefix or prefix in self._old_prefixes:
            return prefix
        if topic.startswith(f"{self._prefix}/"):
            return self._prefix
        # Only a subscription that the data folder has no record of can have brought this.
        self._to_unsubscribe.add(prefix)
        self._old_prefixes.add(prefix)
        return prefix
