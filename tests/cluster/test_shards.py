"""Two shards on the same servers, each with a patient p1 in a unit called ICU."""

import csv
import io
import subprocess
import sys
from typing import NamedTuple

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from stream_ee.cli.main import app
from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import HOUR, SECOND, iso
from stream_ee.cluster import calls
from stream_ee.cluster.checkup import check_cluster
from stream_ee.daemon.backend import DaemonBackend
from stream_ee.daemon.settings import load_settings
from stream_ee.engine import faults as fault_rules
from stream_ee.events.inputs import Discharge
from stream_ee.store.users import User
from tests.cluster.workers import Workers, WorkerSite
from tests.processes import Receiver, until
from tests.web.conftest import visit  # noqa: F401
from tests.web.page import press, serious_faults
from tests.web.site import ALERT, SHOCK, START, WELL, admitted, readings
from tests.web.test_sign_in import answer_prompts, identity_provider, oidc_settings

SEPTIC = WELL | {"hr": ALERT}
SOUTH = "site/south"
SHARDS = ("north", SOUTH)
NURSES = {"name": "micu-nurses", "role": "responder", "units": ["ICU", f"{SOUTH}/*"]}


class Hospitals(NamedTuple):
    north: WorkerSite
    south: WorkerSite
    pager: Receiver
    workers: Workers


@pytest.fixture(scope="module")
def hospitals(shared_servers, tmp_path_factory):
    """North was a cluster of its own, with its patients and users, before it became a shard."""
    pager = Receiver().start()
    workers = Workers(shared_servers, tmp_path_factory.mktemp("shards"), partitions=1)
    alone = workers.start("north", prefix="north")
    alone.feed(admitted("p1", bed="4", unit="ICU"), *readings("p1", SEPTIC, SEPTIC))
    alone.feed(admitted("calm", bed="5", unit="ICU"), *readings("calm", WELL, WELL))
    alone.add_user("Ann")
    alone.stop()
    north = workers.make(
        "north", prefix="north", shards=SHARDS, webhook=[pager.url], oidc=oidc_settings([NURSES])
    ).start()
    south = workers.make(
        "south",
        prefix=SOUTH,
        shards=SHARDS,
        shadow=["aki"],
        simulated=True,
        public_url=north.url,
        webhook=[pager.url],
    ).start()
    wait_until_ready(north, south)
    south.feed(admitted("p1", bed="9", unit="ICU"), *readings("p1", SHOCK, SHOCK))
    south.feed(admitted("p2;=x", unit="HDU"), *readings("p2;=x", SEPTIC, SEPTIC))
    south.feed(
        admitted("kidneys", unit="ICU"), *readings("kidneys", *[WELL | {"creatinine": 6}] * 2)
    )
    yield Hospitals(north, south, pager, workers)
    workers.stop()
    pager.stop()


def wait_until_ready(*workers):
    until(lambda: all(each.client(None).get("/readyz").is_success for each in workers))


def ask(worker, user, path, shard=None):
    return worker.client(user).get(f"/api/{path}", params={"shard": shard} if shard else {})


def urgent(worker, user, shard):
    return [
        (each["subject"], each["bed"]) for each in worker.get("urgent", user, shard=shard)["items"]
    ]


def seen_by(worker, user):
    return set(worker.rows(f"SELECT action, subject FROM audit WHERE user = '{user}'"))


def run_export(worker, *options):
    return CliRunner().invoke(app, ["export", "--data-dir", str(worker.folder), *options])


def test_one_token_serves_in_every_shard_and_each_keeps_only_its_own(hospitals):
    north, south, *_ = hospitals
    for door in north, south:
        assert door.get("shards", "Ann")["shards"] == list(SHARDS)
        assert urgent(door, "Ann", "north") == [("p1", "4")]
        assert urgent(door, "Ann", SOUTH) == [("p1", "9"), ("p2;=x", None)]
    assert seen_by(north, "Ann") == {("listed", "p1")}
    assert seen_by(south, "Ann (north)") == {("listed", "p1"), ("listed", "p2;=x")}
    assert north.rows("SELECT DISTINCT subject FROM journal WHERE subject LIKE 'p%'") == [("p1",)]
    assert ask(north, None, "urgent", SOUTH).status_code == 401
    assert ask(north, "Ann", "urgent", "east").status_code == 400
    from_elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert north.client("Ann").get(f"/api/urgent?shard={SOUTH}", headers=from_elsewhere).is_error


def test_what_is_for_another_shard_and_cannot_be_passed_on_is_refused(hospitals):
    client = hospitals.north.client("Ann")
    potassium = {
        "resourceType": "Observation",
        "status": "final",
        "subject": {"reference": "Patient/calm"},
        "code": {"coding": [{"system": "http://loinc.org", "code": "2823-3"}]},
        "effectiveDateTime": iso(START + HOUR),
        "valueQuantity": {"value": 8.1, "unit": "mmol/L"},
    }
    for shard in SOUTH, "nowhere", "", f"{SOUTH}&shard=north":
        answer = client.post(f"/fhir/Observation?shard={shard}", json=potassium)
        assert (answer.status_code, answer.json()["resourceType"]) == (400, "OperationOutcome")
        assert client.get(f"/readyz?shard={shard}").status_code == 400
    assert client.get(f"/api/ward?shard=north&shard={SOUTH}").status_code == 400
    assert client.get("/fhir/RiskAssessment?shard=north").is_success
    assert not hospitals.north.get("readings", "Ann", subject="calm", channel="potassium")["items"]


def test_revoking_another_shards_user_says_where_to_do_it(hospitals):
    command = ["user", "revoke", "Ann", "--data-dir", str(hospitals.south.folder)]
    assert "a data folder of that shard" in str(CliRunner().invoke(app, command).exception)


def test_a_name_cannot_pass_for_one_in_another_shard(hospitals):
    hospitals.south.add_user("Ann (north)")
    assert hospitals.south.get("ward", "Ann (north)")["user"] == f"Ann (north) ({SOUTH})"


def test_a_unit_is_of_one_shard_and_shadow_mode_hides_from_all(hospitals):
    north, south, *_ = hospitals
    north.add_user("own", units=("ICU",))
    north.add_user("both", units=("ICU", f"{SOUTH}/hdu"))
    north.add_user("away", "researcher", units=(f"{SOUTH}/*",))
    assert north.get("shards", "own")["shards"] == ["north"]
    assert north.get("shards", "away")["shards"] == [SOUTH]
    assert ask(south, "own", "status").status_code == 403
    assert ask(north, "own", "urgent", SOUTH).status_code == 403
    assert ask(north, "away", "urgent").status_code == 403
    assert urgent(north, "both", SOUTH) == [("p2;=x", None)]
    for user, level in ("Ann", "hidden"), ("away", "alert"):
        stay = north.get("stay", user, shard=SOUTH, subject="kidneys")
        assert stay["conditions"]["aki"]["level"] == level


def test_revoking_signing_out_and_expiry_take_effect_in_the_other_shard(hospitals):
    north, south, *_ = hospitals
    north.add_user("revoked")
    north.add_user("expired", expires=now() - 1)
    person = User("left", "viewer", now(), expires=now() + HOUR)
    north._tokens["left"] = north.on_loop(lambda: DaemonBackend(north.daemon).open_session(person))
    assert ask(south, "left", "ward").is_success
    south.client("left").post("/auth/sign-out").raise_for_status()
    with north.client("revoked").stream("GET", f"/api/stream?shard={SOUTH}") as stream:
        lines = stream.iter_lines()
        assert any('"bed":"9"' in line for line in lines)
        north.revoke("revoked")
        list(lines)
    for user in "revoked", "expired", "left":
        assert {ask(north, user, "ward", each).status_code for each in SHARDS} == {401}


def test_shards_are_joined_only_if_each_names_the_other(hospitals):
    north, _, _, workers = hospitals
    east = workers.make("east", prefix="east", shards=["east", "north"]).start()
    east.add_user("Eve")
    assert "does not name east" in ask(east, "Eve", "urgent", "north").json()["detail"]
    assert ask(north, "Eve", "urgent").status_code == 401
    assert not ask(east, "Ann", "urgent").is_success
    *_, (what, fault) = east.on_loop(lambda: check_cluster(east.settings))
    assert (what, "does not name east" in fault) == ("shard north", True)
    assert north.on_loop(lambda: check_cluster(north.settings))[-1] == (f"shard {SOUTH}", None)
    east.stop()


def test_namesakes_with_the_same_alert_id_are_both_paged(hospitals):
    north, south, pager, _ = hospitals
    for each in north, south:
        each.feed(admitted("twin"), *readings("twin", SEPTIC, SEPTIC))
    until(lambda: len(pager.got(subject="twin", condition="sepsis")) == 2)
    sent = {id: body["data"] for id, _, body in pager.attempts if body["data"]["subject"] == "twin"}
    assert len({data["id"] for data in sent.values()}) == 1
    assert sorted(data["shard"] for data in sent.values()) == list(SHARDS)
    for each in north, south:
        exported = csv.DictReader(io.StringIO(run_export(each, "--alerts").stdout))
        assert sent.keys() & {row["webhook_id"] for row in exported}
        assert sent.keys() & {row["id"] for row in each.get("deliveries", "Ann")["items"]}
        each.feed(Discharge(subject="twin", time=START + 2 * HOUR))


def test_an_export_covers_every_shard_and_is_audited(hospitals):
    north, south, *_ = hospitals
    whole = run_export(north, "--all-shards", "--as-issued")
    assert whole.exit_code == 0, whole.exception
    rows = list(csv.DictReader(io.StringIO(whole.stdout)))
    rates = {(row["shard"], row["subject"]): row["deterioration_level"] for row in rows}
    assert (rates["north", "calm"], rates[SOUTH, "p1"]) == ("low", "alert")
    assert len(rows) == sum(len(each.rows("SELECT 1 FROM assessments")) for each in (north, south))
    assert f'\n{SOUTH},"p2;=x",1,' in whole.stdout
    query = "SELECT subject FROM audit WHERE action = 'exported' AND user LIKE 'export%(north)'"
    assert sorted(south.rows(query)) == south.rows("SELECT name FROM subjects ORDER BY name")
    assert not list(north.folder.rglob("*.csv"))


def test_an_export_warns_of_a_simulated_model_and_leaves_nothing_if_it_is_killed(hospitals):
    folder = hospitals.north.folder
    script = f"""
import os, pathlib
from stream_ee.cluster.exports import parts_from_worker
with parts_from_worker(pathlib.Path({str(folder)!r}), None, print) as parts:
    print(all(each.stat().st_size for each in parts.values()), flush=True)
    os._exit(1)
"""
    said = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True).stdout
    assert said.splitlines() == [f"{SOUTH}'s model was trained on simulated data.", "True"]
    until(lambda: not list(folder.rglob("*.csv")))


def test_what_a_frozen_shard_was_asked_is_not_done_when_it_thaws(hospitals, monkeypatch):
    north, south, pager, _ = hospitals
    north.add_user("Bea")
    with south.frozen(), monkeypatch.context() as patch:
        patch.setattr(calls, "_SILENCE_SECONDS", 0.1)
        assert north.post(f"deliveries/test?shard={SOUTH}", "Ann").status_code == 503
        assert urgent(north, "Ann", "north") == [("p1", "4")]
    north.post(f"deliveries/test?shard={SOUTH}", "Bea").raise_for_status()
    until(lambda: pager.got("test", by="Bea (north)"))
    assert not pager.got("test", by="Ann (north)")


def test_a_standby_that_is_frozen_or_cannot_write_leaves_calls_to_the_other(hospitals):
    north, south, pager, workers = hospitals
    alike = {"prefix": SOUTH, "shards": SHARDS, "shadow": ["aki"], "webhook": [pager.url]}
    standby = workers.make("standby", simulated=True, **alike).start()

    def faults():
        return {north.get("status", "Ann", shard=SOUTH)["fault"] for _ in range(10)}

    with standby.frozen():
        assert faults() == {None}
        assert north.on_loop(lambda: check_cluster(north.settings))[-1] == (f"shard {SOUTH}", None)
    standby.on_loop(lambda: standby.daemon.store.db.execute("PRAGMA query_only = 1"))
    south.add_user("Sam")
    until(lambda: standby.daemon.store_fault)
    assert faults() == {None}
    standby.on_loop(lambda: standby.daemon.store.db.execute("PRAGMA query_only = 0"))
    standby.stop()
    wait_until_ready(south)


def test_one_sign_in_opens_a_page_from_another_shard_and_the_list_of_all(
    hospitals,
    visit,  # noqa: F811
    monkeypatch,
):
    north, south, pager, _ = hospitals
    (raised,) = until(lambda: pager.got(subject="p2;=x", condition="sepsis"))
    with identity_provider(north):
        page = visit(raised["url"])
        page.route("https://**", lambda route: route.abort())  # The provider's web font.
        answer_prompts(page, "ann")
        expect(page.get_by_role("banner")).to_contain_text(SOUTH, timeout=60_000)
    press(page, "Acting on it", page.locator(".linked"))
    until(lambda: pager.got("alert.acknowledged", id=raised["id"], by="ann@example.org (north)"))

    page.get_by_role("link", name="All shards").click()
    rows = page.get_by_role("list", name="Urgent subjects").get_by_role("link")
    expect(rows).to_contain_text([f"{SOUTH}ICU 9 p1", "p", "p"], timeout=60_000)
    expect(rows.filter(has_text="northICU 4 p1")).to_contain_text("Sepsis")
    assert not serious_faults(page)

    south.add_user("Sue")
    south.stop()
    try:
        expect(page.get_by_role("alert")).to_contain_text(f"No answer from {SOUTH}", timeout=60_000)
        expect(rows.first).to_contain_text("as of")
        expect(rows.filter(has_text="northICU 4 p1")).to_contain_text("unacknowledged")
        # The token may be valid, so nobody is signed out.
        assert ask(north, "Sue", "ward").status_code == 503
        refused = run_export(north, "--all-shards", "--alerts")
        assert (refused.exit_code > 0, "shard,alert" in refused.stdout) == (True, False)
        assert "does not answer" in str(refused.exception)

        (warning,) = until(lambda: north.daemon.overview.faults)
        assert warning.startswith(f"The shard {SOUTH} does not answer, so its subjects")
        assert warning in north.get("urgent", "Ann")["warnings"]
        assert not pager.got(condition="system_fault")  # It may only be restarting.
        monkeypatch.setattr(fault_rules, "GRACE", SECOND // 2)
        until(lambda: pager.got("alert.raised", condition="system_fault", reasons=[warning]))
    finally:
        wait_until_ready(south.start())
    until(lambda: pager.got("alert.resolved", condition="system_fault"))


def test_a_page_that_may_show_nothing_says_so(hospitals, visit):  # noqa: F811
    north = hospitals.north
    north.add_user("typo", units=("suoth/ICU",))
    page = visit(f"{north.url}/?shard={SOUTH}#token={north.token('typo')}")
    expect(page.get_by_role("alert")).to_have_text(
        f"No accessNone of your units is in the shard {SOUTH}. All shards", timeout=60_000
    )
    page.get_by_role("link", name="All shards").click()
    expect(page.get_by_role("main")).to_contain_text("No subject is in suoth/ICU", timeout=60_000)
    expect(page.get_by_role("main")).to_contain_text("You can see no subject")
    page.get_by_role("link", name="north").click()
    expect(page.get_by_role("main")).to_contain_text("Nobody is in suoth/ICU", timeout=60_000)


def test_someone_with_no_unit_in_the_shard_that_answers_gets_the_list(hospitals, visit):  # noqa: F811
    hospitals.north.add_user("visitor", units=(f"{SOUTH}/HDU",))
    page = visit(f"{hospitals.north.url}/#token={hospitals.north.token('visitor')}")
    shards = page.get_by_role("list", name="Shards").get_by_role("link")
    expect(shards).to_have_text([SOUTH], timeout=60_000)


def test_a_patient_who_moves_begins_afresh_and_is_missed_until_discharged(hospitals):
    north, south, *_ = hospitals
    north.feed(admitted("moves", unit="ICU"), *readings("moves", SEPTIC, SEPTIC))
    south.feed(admitted("moves", unit="ICU"), *readings("moves", WELL, first=3))
    assert (south.tiles()["moves"]["stay"], south.tiles()["moves"]["alerts"]) == (1, [])
    counts = [len(north.get("readings", shard=each, subject="moves")["items"]) for each in SHARDS]
    assert counts == [2, 1]
    north.stop()
    north.settings = north.settings.model_copy(update={"expected_interval_minutes": 0.005})
    north.start()
    until(lambda: north.get("alerts", subject="moves", condition="no_data")["items"])
    north.feed(Discharge(subject="moves", time=START + 2 * HOUR))
    assert ("moves" in north.tiles(), "moves" in south.tiles()) == (False, True)


def test_a_worker_does_not_start_with_a_shard_that_nats_cannot_name(hospitals):
    with pytest.raises(InputError, match="cannot carry the prefix ''"):
        hospitals.workers.make("west", prefix="west", shards=["west", ""]).start()


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"shards": "north south", "prefix": "east"}, "name this one too"),
        ({"shards": "north north/icu"}, "would take the readings"),
        ({"shards": "north south", "broker": "mqtt://localhost"}, "NATS"),
    ],
)
def test_shards_that_could_not_work_are_refused(settings, why):
    given = {"profile": "human", "broker": "nats://localhost", "prefix": "north"} | settings
    with pytest.raises(InputError, match=why):
        load_settings(None, given)
