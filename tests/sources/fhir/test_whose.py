"""One server's or test's results change nothing of another's, and nothing critical is lost."""

import json

import pytest

from stream_ee.clinical.time import MINUTE, iso
from stream_ee.daemon.backend import DaemonBackend
from tests.formats.fhir.resources import bundle, concept, encounter, measured, observation
from tests.sources.hl7.feed import START, unit

NORTH, SOUTH, TIME = "https://north.example/r4", "https://south.example/r4", START + 5 * MINUTE
FLAGGED = [concept("LL")]


@pytest.fixture
async def icu(tmp_path):
    async with unit(tmp_path) as icu:
        backend = DaemonBackend(icu.daemon)

        async def post(*resources):
            for each in resources:
                await backend.take_fhir(json.dumps(each).encode(), "tester")

        icu.post = post
        yield icu


def from_server(server, *resources):
    sent = bundle(*resources)
    for entry, each in zip(sent["entry"], resources, strict=True):
        entry["fullUrl"] = f"{server}/{each['resourceType']}/{each['id']}"
    return sent


def delete(url):
    return bundle() | {"entry": [{"request": {"method": "DELETE", "url": url}}]}


async def test_two_servers_may_use_the_same_ids(icu):
    for server, rate, status in (NORTH, 80, "final"), (SOUTH, 90, "corrected"):
        result = observation("77", TIME, "hr", rate, id="9", status=status)
        await icu.post(from_server(server, encounter("77", START, id="1"), result))
    south = "77@SOUTH.EXAMPLE/R4"
    assert (icu.values("77"), icu.values(south)) == ({5: 80}, {5: 90})
    await icu.post(delete("Observation/9"), delete("Encounter/1"))
    assert (icu.values("77"), set(icu.beds)) == ({5: 80}, {"77", south})
    await icu.post(delete(f"{SOUTH}/Observation/9"))
    assert (icu.values("77"), icu.values(south)) == ({5: 80}, {})
    await icu.post(observation("77", TIME, "hr", 190))
    assert await icu.changes() == [(None, "uncharted", "raised")]


async def test_a_search_deletes_what_it_names_and_no_more(icu):
    pulse = observation("a", TIME, "hr", 95, id="p", code=concept("8889-8"))
    panel = observation("a", TIME, "hr", 0, id="b", code=concept("85354-9"), valueQuantity=None)
    visit = encounter("b", START, identifier=[{"system": "urn:v", "value": "V1"}])
    await icu.post(observation("a", TIME, "hr", 99, id="e"), pulse, visit)
    await icu.post(panel | {"component": [measured("sbp", 115)]})
    assert (icu.values("a", "sbp"), set(icu.beds)) == ({5: 115}, {"a", "b"})
    for code in "8889-8", "85354-9":
        await icu.post(delete(f"Observation?patient=a&code={code}&date={iso(TIME)}"))
    await icu.post(delete("Encounter?identifier=urn:v|V1"))
    assert (icu.values("a"), icu.values("a", "sbp"), set(icu.beds)) == ({5: 99}, {}, {"a"})


@pytest.mark.parametrize("statuses", [("final", "corrected"), ("preliminary", "final")])
@pytest.mark.parametrize("order", [1, -1])
async def test_a_later_version_of_a_test_stands_under_any_id(icu, statuses, order):
    versions = [
        observation("a", TIME, "lactate", value, id=status, status=status)
        for value, status in zip((12, 2), statuses, strict=True)
    ]
    await icu.post(*versions[::order])
    assert icu.values("a", "lactate") == {5: 2}


async def test_a_final_part_of_a_panel_does_not_hide_a_preliminary_one(icu):
    for name, status in ("lactate", "preliminary"), ("temp", "final"):
        panel = observation("a", TIME, "hr", 0, id=name, status=status, valueQuantity=None)
        await icu.post(panel | {"code": concept("24338-6"), "component": [measured(name, 25)]})
    assert icu.values("a", "lactate") == {5: 25}


async def test_each_critical_value_that_cannot_be_charted_tells_someone(icu):
    for name in "Ionised calcium", "INR":
        await icu.post(observation("a", TIME, "hr", 9, code={"text": name}, interpretation=FLAGGED))
    await icu.post(observation("a", iso(TIME)[:10], "lactate", 14))
    reasons = icu.daemon.engine.alerts.open["a", "uncharted"].current.reasons
    assert [each.partition(":")[0] for each in reasons] == ["lactate", "INR", "Ionised calcium"]
