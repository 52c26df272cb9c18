"""Damaged resources, through the mapping and into a real store."""

import asyncio
import copy
import json
import random
from contextlib import contextmanager

import pytest

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import HOUR, iso
from stream_ee.daemon.batch_processor import BatchProcessor
from stream_ee.engine.engine import Timing
from stream_ee.events.pseudonyms import Pseudonyms
from stream_ee.events.validation import Validator
from stream_ee.models.pipeline import Pipeline
from stream_ee.sources.fhir.intake import FhirIntake
from stream_ee.store.retention import erase_expired
from stream_ee.store.store import open_store
from stream_ee.web.fhir.outcomes import answer
from tests.formats.fhir.resources import bundle, encounter, measured, observation, valid
from tests.formats.files import HUMAN, read

T = now() - 2 * HOUR
KEY = Pseudonyms("k" * 32)
JUNK = [
    None, True, 0, -1, 1e308, 10**400, "", " ", "#", "#x", "/", "\0", "x" * 3000, [], {}, [[]],
    [{}], [None], "0001-01-01", "9999-12-31T23:59:59-14:00", "2026-02-30", "2026-13-01T25:00:00Z",
    "urn:uuid:p", "Patient?identifier=|", "Observation/m", "Bundle", "Patient", "Observation",
    "Encounter", "DELETE", "entered-in-error", "corrected", "finished", "cancelled", "<", iso(T),
    "2026",
]  # fmt: skip


def sample(patient):
    bed = {"location": {"reference": "Location/l"}, "period": {"start": iso(T)}}
    sent = bundle(
        {"resourceType": "Patient", "id": patient, "gender": "male", "birthDate": "1958"},
        {"resourceType": "Location", "id": "l", "name": "4B"},
        encounter(patient, T - HOUR, T + HOUR, location=[bed], meta={"lastUpdated": iso(T)}),
        observation(patient, T, "hr", 80, id=patient, hasMember=[{"reference": "Observation/m"}]),
        observation(patient, None, "temp", 37, id="m", subject={"reference": "urn:uuid:p"}),
        observation(patient, T, "sbp", 99, component=[measured("lactate", 15, comparator=">")]),
        observation(patient, T, "urine", 0, valueQuantity=None, valueString="40 mL", issued=iso(T)),
    )
    sent["entry"][0]["fullUrl"] = "urn:uuid:p"
    return sent


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged(chance, patient):
    sent = sample(patient)
    for node, key in chance.sample(list(places(sent)), chance.randint(1, 6)):
        node[key] = copy.deepcopy(chance.choice(JUNK))
    return json.dumps(sent).encode()


@pytest.fixture
def ward(tmp_path):
    with open_ward(tmp_path / "data") as opened:
        yield opened


@contextmanager
def open_ward(folder):
    pipeline = Pipeline(HUMAN, {}, "plain")
    with open_store(folder, pipeline) as store:
        processor = BatchProcessor(store, pipeline, Timing(), lambda *_: [])
        is_open = processor.engine.has_open_stay
        intake = FhirIntake(
            Validator(HUMAN), None, KEY, store.writer, processor.record, (), is_open
        )
        yield processor, intake


@pytest.mark.slow
async def test_damage_is_answered_and_sending_it_again_changes_nothing(ward, tmp_path):
    (processor, intake), chance, taken = ward, random.Random(0), 0

    def journalled():
        return processor.store.db.execute("SELECT count(*) FROM journal").fetchone()[0]

    for n in range(300):
        body = damaged(chance, f"p{n}")
        try:
            valid(answer(await intake.take(body, "feed"))[1])
        except Refusal:
            continue
        before, taken = journalled(), taken + 1
        await intake.take(body, "feed")
        assert journalled() == before, body
    assert taken > 150
    for subject in processor.engine.subjects.values():
        _, channels, values = subject.chart.columns.get()
        for channel, value in zip(channels, values, strict=True):
            least, most = list(HUMAN.channels.values())[channel].plausible
            assert least <= value <= most


def test_a_damaged_bulk_file_loses_only_its_damaged_lines(tmp_path):
    chance = random.Random(1)
    sound = json.dumps(observation("sound", T, "hr", 80)).encode()
    content = b"\n".join([*(damaged(chance, f"p{n}") for n in range(200)), sound])
    recordings, problems = read(tmp_path, content, "all.ndjson")
    assert problems
    assert "sound" in [each.subject for each in recordings]
    with pytest.raises(InputError, match="not JSON"):
        read(tmp_path, content, "all.json")


async def test_with_a_key_no_patient_id_is_stored_and_retention_erases_the_rest(ward):
    processor, intake = ward
    await intake.take(json.dumps(sample("MRN77031")).encode(), "feed")
    db = processor.store.db
    assert list(processor.engine.subjects) == [KEY.subject("MRN77031")]
    assert "MRN77031" not in "".join(db.iterdump())
    erase_expired(processor.store, now() + HOUR)
    assert KEY.subject("MRN77031") not in "".join(db.iterdump())


async def test_nothing_is_answered_until_it_is_stored(ward):
    processor, intake = ward
    processor.store.db.execute("PRAGMA query_only = ON")
    body = json.dumps(observation("a", T, "hr", 80)).encode()
    taking = asyncio.create_task(intake.take(body, "feed"))
    await asyncio.wait([taking], timeout=0.2)
    assert not taking.done()
    taking.cancel()
    processor.store.db.execute("PRAGMA query_only = OFF")
    await intake.take(body, "feed")
    assert len(list(processor.journal(KEY.subject("a")))) == 1


def heart_rate(patient):
    return json.dumps(observation(patient, T, "hr", 80)).encode()


def any_request(chance, id):
    """Few patients, times and ids, so that one request often bears on the next."""
    patient, time = chance.choice("abcd"), T + chance.randrange(2) * HOUR
    status = chance.choice(["final"] * 5 + ["corrected", "entered-in-error"])
    result = observation(patient, time, "hr", chance.choice([70, 80, 9000]), id=id, status=status)
    deletion = {"request": {"method": "DELETE", "url": f"Observation/{id}"}}
    others = [
        bundle(result, {"resourceType": "Observation"}, kind="transaction"),
        {"resourceType": "Bundle", "type": "batch", "entry": [deletion]},
        encounter(patient, T - HOUR, chance.choice([None, time])),
        "no resource",
    ]
    return json.dumps(chance.choice([result] * 12 + others)).encode()


async def test_requests_that_come_together_mean_what_they_would_in_turn(tmp_path):
    chance = random.Random(2)
    bodies = [any_request(chance, str(n // 3)) for n in range(200)]

    async def taken(at_once):
        with open_ward(tmp_path / str(at_once)) as (processor, intake):
            answers, db = [], processor.store.db
            for start in range(0, len(bodies), at_once):
                posts = (intake.take(body, "feed") for body in bodies[start : start + at_once])
                answers += map(repr, await asyncio.gather(*posts, return_exceptions=True))
            queries = (
                "SELECT json_remove(event, '$.corrected') FROM journal ORDER BY seq",
                "SELECT current, subject, content FROM fhir_records ORDER BY seq",
                "SELECT subject, reason FROM refusals ORDER BY subject, reason",
            )
            return answers, [db.execute(query).fetchall() for query in queries]

    assert await taken(at_once=8) == await taken(at_once=1)


async def test_senders_share_a_commit_and_none_fails_another(ward, monkeypatch):
    (processor, intake), batches, settle = ward, [], FhirIntake._settle_times

    def crash_on_c(self, request):
        return 1 / 0 if KEY.subject("c") in request.ids.claimed.values() else settle(self, request)

    monkeypatch.setattr(FhirIntake, "_settle_times", crash_on_c)
    processor.observers.append(lambda batch: batches.append(set(batch.outcome.subjects)))
    bodies = heart_rate("a"), b"{", heart_rate("b"), heart_rate("c"), heart_rate("d")
    gives_up, *posts = (asyncio.create_task(intake.take(body, "feed")) for body in bodies)
    await asyncio.sleep(0)
    gives_up.cancel()
    answers = await asyncio.gather(*posts, return_exceptions=True)
    kinds = ["Refusal", "Receipt", "ZeroDivisionError", "Receipt"]
    assert [type(each).__name__ for each in answers] == kinds
    assert [each for each in batches if each] == [set(map(KEY.subject, "abd"))]
