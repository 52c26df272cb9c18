"""The HL7 listener as one of the daemon's sources."""

import asyncio
import errno
import os

from stream_ee.clinical.errors import InputError
from stream_ee.events.validation import Validator
from stream_ee.formats.hl7.site import Site
from stream_ee.logs import log
from stream_ee.sources.hl7.intake import NAME, Intake
from stream_ee.sources.hl7.listener import Listener
from stream_ee.sources.hl7.settings import Hl7Settings
from stream_ee.sources.source import Inbox, SourceHealth
from stream_ee.store.census import Census


class Hl7Source:
    """`census` may be None for a source that is only checked."""

    def __init__(
        self, settings: Hl7Settings, validator: Validator, site: Site, census: Census | None
    ) -> None:
        self._settings, self._validator, self._site = settings, validator, site
        self._census = census
        if census and census.key() not in (None, site.pseudonyms.fingerprint):
            raise InputError(
                "The pseudonym key is not the one that this data folder began with, so every "
                "patient would become a new subject. Put it back, or use another --data-dir."
            )
        self._fault: str | None = "it is not listening yet"
        self._intake: Intake | None = None

    def health(self) -> SourceHealth:
        address = f"{'mllps' if self._settings.hl7_cert else 'mllp'}://{self._settings.hl7}"
        warning = self._intake.warning if self._intake else None
        return SourceHealth(NAME, address, self._fault, warning)

    async def run(self, inbox: Inbox) -> None:
        assert self._census
        encoding = self._settings.hl7_encoding
        self._intake = intake = Intake(inbox, self._census, self._validator, self._site, encoding)
        listener = Listener(self._settings, intake.answer, intake.turn_away)
        while True:
            try:
                async with listener.listening():
                    self._fault = None
                    await intake.run()
            except OSError as error:
                if self._fault != (fault := self._cannot_listen(error)):
                    log.error("HL7 messages cannot arrive. Trying again every second", reason=fault)
                self._fault = fault
            await asyncio.sleep(1)

    async def check(self) -> SourceHealth:
        health = self.health()._replace(fault=None)
        try:
            async with Listener(
                self._settings, lambda _: asyncio.Future(), lambda *_: None
            ).listening():
                return health
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return health._replace(warning="the port is in use, as it is if the daemon runs")
            return health._replace(fault=self._cannot_listen(error))

    def _cannot_listen(self, error: OSError) -> str:
        number = error.errno or 0
        reason = os.strerror(number) if number > 0 else "there is no such host"
        return f"cannot listen for HL7 at {self._settings.hl7}: {reason}"
