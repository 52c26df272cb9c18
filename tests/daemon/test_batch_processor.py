import asyncio
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stream_ee.clinical.time import HOUR
from stream_ee.daemon.batch_processor import BatchProcessor
from stream_ee.engine.engine import Engine, Timing
from stream_ee.events.inputs import Discharge, Entry, Reading, SourceDown, SourceUp, Start, Tick
from stream_ee.store.archive import Archive
from stream_ee.store.store import open_store
from tests.engine.timelines import timelines
from tests.engine.ward import MIDNIGHT, plain_pipeline


def processor_of(store):
    return BatchProcessor(store, plain_pipeline(), Timing(), lambda *_: ["pager"])


def reading(hours):
    time = MIDNIGHT + hours * HOUR
    return Entry(time, Reading(subject="ann", time=time, values={"hr": 80}))


def stored(batches, reopen):
    """What a data folder holds after these batches, and the ids of the notifications to send."""

    async def run(folder):
        for batches_of_one_run in [[batch] for batch in batches] if reopen else [batches]:
            with open_store(folder, plain_pipeline()) as store:
                processor = processor_of(store)
                for batch in batches_of_one_run:
                    await processor.record(batch)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder)))
        with Archive(Path(folder)) as archive:
            issued = [row for name in archive.subjects() for row in archive.issued(name)]
            to_send = [id for (id,) in archive.db.execute("SELECT id FROM outbox ORDER BY seq")]
            return list(archive.journal()), issued, list(archive.changes()), to_send


def with_restarts(entries, size):
    """Batches of `size` entries, each of which begins as a daemon's run does: with `Start`.

    If the broker was up when one run ended, the next run connects to it at once.
    """
    batches, connected, last_alive = [], False, MIDNIGHT
    for first in range(0, len(entries), size):
        batch = entries[first : first + size]
        events = [Start(since=last_alive), *([SourceUp()] if connected else [])]
        batches.append([*(Entry(batch[0].arrived, event) for event in events), *batch])
        for entry in batch:
            if isinstance(entry.event, SourceUp | SourceDown) and entry.event.source == "mqtt":
                connected = isinstance(entry.event, SourceUp)
        last_alive = batch[-1].arrived
    return batches


RESTART_IN_AN_OUTAGE = [
    Entry(MIDNIGHT, SourceUp()),
    reading(0),
    Entry(MIDNIGHT + HOUR, SourceDown(reason="refused")),
    Entry(MIDNIGHT + 8 * HOUR, Tick()),
    Entry(MIDNIGHT + 9 * HOUR, Tick()),
    Entry(MIDNIGHT + 9 * HOUR, SourceUp()),
    Entry(MIDNIGHT + 9 * HOUR, Tick()),
    Entry(MIDNIGHT + 20 * HOUR, Tick()),
]


@pytest.mark.slow
@settings(max_examples=20)
@given(timelines())
def test_the_batch_size_changes_nothing_and_the_journal_alone_gives_the_same_alerts(entries):
    journal, issued, changes, to_send = stored([[entry] for entry in entries], reopen=False)
    assert stored([entries], reopen=False) == (journal, issued, changes, to_send)
    assert Engine(plain_pipeline(), Timing()).fold(journal).changes == changes
    assert to_send == [change.id for change in changes if not change.withheld]


@pytest.mark.slow
@settings(max_examples=20)
@given(timelines(), st.integers(3, 15))
@example(RESTART_IN_AN_OUTAGE, 4)
def test_a_restart_forgets_nothing_even_during_an_outage(entries, size):
    batches = with_restarts(entries, size)
    assert stored(batches, reopen=True) == stored(batches, reopen=False)


def test_a_returning_subject_is_loaded_off_the_event_loop(tmp_path, monkeypatch):
    discharge = Entry(MIDNIGHT + HOUR, Discharge(subject="ann", time=MIDNIGHT + HOUR))
    with open_store(tmp_path, plain_pipeline()) as store:
        asyncio.run(processor_of(store).record([reading(0), discharge]))
        processor, load, threads = processor_of(store), store.subjects, []
        monkeypatch.setattr(
            store, "subjects", lambda names: threads.append(threading.get_ident()) or load(names)
        )
        outcome = asyncio.run(processor.record([reading(2)]))
    assert [issued.stay for issued in outcome.issued] == [2]
    assert threads
    assert threading.get_ident() not in threads


def test_a_message_that_could_not_be_stored_never_passes_for_a_duplicate(tmp_path, monkeypatch):
    async def send_twice(store):
        processor = processor_of(store)
        with monkeypatch.context() as patch:
            patch.setattr(processor.engine, "fold", lambda entries: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                await processor.record([reading(0)])
        with pytest.raises(ZeroDivisionError):
            await processor.record([reading(0)])

    with open_store(tmp_path, plain_pipeline()) as store:
        asyncio.run(send_twice(store))
