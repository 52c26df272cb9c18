"""Tries each thing that the daemon will depend on, without disturbing one that is running."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.daemon.daemon import refuse_a_workers_folder
from stream_ee.daemon.settings import Settings
from stream_ee.daemon.sources import make_sources
from stream_ee.events.inputs import BROKER
from stream_ee.models.pipeline import load_pipeline
from stream_ee.notify.notifier import check_destinations
from stream_ee.notify.senders import call, http_client
from stream_ee.store.store import check_folder

_SOURCES = {BROKER: "broker", "file": "watched file", "hl7": "HL7 listener"}


class CheckResult(NamedTuple):
    what: str
    fault: str | None = None


async def check_up(settings: Settings) -> AsyncIterator[CheckResult]:
    profile = load_profile(settings.profile)
    sources = make_sources(settings, profile)
    pipeline = load_pipeline(profile, settings.model)
    model = f"the model {pipeline.name}" if pipeline.models else "no model"
    yield CheckResult(f"profile {profile.name}, with {model}")
    try:
        check_folder(settings.data_dir, profile)
        if not settings.is_clustered:
            refuse_a_workers_folder(settings)
        yield CheckResult(f"data folder {settings.data_dir}")
    except InputError as error:
        yield CheckResult("data folder", str(error))
    for source in sources:
        health = await source.check()
        what = f"{_SOURCES.get(health.name, health.name)} {health.address}"
        yield CheckResult(what, health.fault)
    async for name, fault in check_destinations(
        settings.destinations, settings.signing_secret, settings.data_dir
    ):
        yield CheckResult(f"test notification to {name}", fault)
    if settings.heartbeat_url:
        async with http_client() as http:
            failure = await call(http, "GET", settings.heartbeat_url.get_secret_value())
        yield CheckResult("heartbeat", failure and failure.reason)
