"""A whole daemon in this process, with one of its parts made to fail."""

import asyncio
import sqlite3

import httpx2
import pytest
import uvicorn

from stream_ee.clinical.clock import now
from stream_ee.daemon import base, supervisor
from stream_ee.daemon import daemon as daemon_module
from stream_ee.daemon.server import serving
from stream_ee.daemon.settings import Settings
from stream_ee.events.inputs import Entry, Reading
from stream_ee.sources.source import SourceHealth
from tests.engine.ward import plain_pipeline
from tests.processes import SECRET, eventually


class ScriptedSource:
    """Stores each subject's name that is put in its queue as a reading, and raises each error."""

    def __init__(self, name):
        self.name, self.queue = name, asyncio.Queue()

    def health(self):
        return SourceHealth(self.name, "a test")

    async def run(self, inbox):
        while not isinstance(item := await self.queue.get(), Exception):
            reading = Reading(subject=item, time=now(), values={"hr": 80})
            await inbox.record([Entry(now(), reading, source=self.name)])
        raise item


@pytest.fixture
def sources(monkeypatch):
    made = [ScriptedSource("first"), ScriptedSource("second")]
    monkeypatch.setattr(base, "make_sources", lambda *_: made)
    return made


@pytest.fixture
def settings(tmp_path, monkeypatch, sources):
    monkeypatch.setattr(daemon_module, "load_pipeline", lambda *_: plain_pipeline())
    monkeypatch.setattr(supervisor, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(supervisor, "RECOVERED_AFTER", 60)
    return Settings(profile="human", data_dir=tmp_path, http="127.0.0.1:0", webhook_secret=SECRET)


def test_a_source_that_fails_shows_it_and_starts_again_while_the_other_goes_on(
    settings, sources, monkeypatch
):
    first, second = sources

    async def run():
        async with serving(settings) as (daemon, url), httpx2.AsyncClient(base_url=url) as http:
            first.queue.put_nowait(ValueError("ann's row"))
            await eventually(lambda: daemon.fault)
            second.queue.put_nowait("bob")
            first.queue.put_nowait("cat")
            await eventually(lambda: len(daemon.store.active()) == 2)
            failed, working = daemon.source_health()
            assert ("stopped with an error" in failed.fault, working.fault) == (True, None)
            ready, metrics = await http.get("/readyz"), await http.get("/metrics")
            assert ready.status_code == 503
            assert "ann's" not in ready.text
            assert 'stream_ee_source_up{source="first"} 0.0' in metrics.text
            assert 'stream_ee_source_up{source="second"} 1.0' in metrics.text

            monkeypatch.setattr(supervisor, "RECOVERED_AFTER", 0.01)
            first.queue.put_nowait(ValueError())
            await eventually(lambda: not daemon.fault)

    asyncio.run(run())


def test_an_http_server_that_fails_is_a_fault_and_comes_back_on_its_port(settings, monkeypatch):
    main_loop, errors = uvicorn.Server.main_loop, [OSError()]

    async def fail_once(server):
        if errors:
            raise errors.pop()
        await main_loop(server)

    monkeypatch.setattr(uvicorn.Server, "main_loop", fail_once)

    async def run():
        async with serving(settings) as (daemon, url), httpx2.AsyncClient(base_url=url) as http:
            await eventually(lambda: daemon.fault)
            assert "HTTP is not working" in (await http.get("/readyz", timeout=60)).text

    asyncio.run(run())


@pytest.mark.parametrize("part", ["engine", "database"])
def test_an_error_in_the_engine_or_a_damaged_database_ends_the_daemon(
    settings, sources, monkeypatch, part
):
    error = ZeroDivisionError() if part == "engine" else sqlite3.DatabaseError("in a source")

    async def run():
        async with serving(settings) as (daemon, _):
            fold = daemon.engine.fold

            def fail_on_a_reading(entries):
                if any(isinstance(entry.event, Reading) for entry in entries):
                    raise error
                return fold(entries)

            monkeypatch.setattr(daemon.engine, "fold", fail_on_a_reading)
            sources[0].queue.put_nowait("ann" if part == "engine" else error)
            await asyncio.sleep(60)

    with pytest.raises(ExceptionGroup) as raised:
        asyncio.run(run())
    assert raised.value.exceptions == (error,)


@pytest.mark.slow
def test_the_destinations_are_told_of_a_full_disk_and_of_its_end(
    settings, sources, receiver, monkeypatch
):
    monkeypatch.setattr(daemon_module, "_NOTICE_AFTER_SECONDS", 1)
    monkeypatch.setattr("stream_ee.notify.notifier.STEADY", 0)
    paging = Settings(**settings.model_dump() | {"webhook": receiver.url})

    async def run():
        async with serving(paging) as (daemon, _):
            daemon.store.db.execute("PRAGMA query_only = ON")
            sources[0].queue.put_nowait("ann")
            await eventually(lambda: receiver.got(condition="monitoring_stopped"))
            daemon.store.db.execute("PRAGMA query_only = OFF")
            await eventually(lambda: receiver.got("alert.resolved", condition="monitoring_stopped"))
            assert (daemon.store.active(), daemon.fault) == (["ann"], None)

    asyncio.run(run())
    assert len(receiver.accepted) == 2
