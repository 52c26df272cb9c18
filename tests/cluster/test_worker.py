"""Two workers that keep running, and are used as people and hospital systems use one daemon."""

import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import FOREVER, HOUR, MINUTE, iso
from stream_ee.events.inputs import Discharge, Marker, Void
from stream_ee.store.users import User
from tests.cluster.workers import Workers
from tests.formats.fhir.resources import bundle, encounter, observation
from tests.processes import Receiver, free_port, until
from tests.sources.hl7.feed import adt, obx, oru
from tests.web.site import ALERT, LOW, START, WELL, admitted, readings

SEPTIC = WELL | {"hr": ALERT}
_names = count()


@pytest.fixture(scope="module")
def pager():
    receiver = Receiver().start()
    yield receiver
    receiver.stop()


@pytest.fixture(scope="module")
def cluster(shared_servers, pager, tmp_path_factory):
    workers = Workers(shared_servers, tmp_path_factory.mktemp("workers"), webhook=[pager.url])
    for name in "ab":
        workers.start(name, hl7=f"127.0.0.1:{free_port()}", hl7_units=["ICU"])
    yield workers
    workers.agree()
    workers.stop()


def subject_of(worker):
    return next(name for n in _names if worker.owns(name := f"subject-{n}"))


def send_hl7(worker, message):
    host, port = worker.settings.hl7.split(":")
    with socket.create_connection((host, int(port)), 60) as link:
        link.sendall(b"\x0b" + message.encode() + b"\x1c\r")
        assert b"MSA|AA" in link.recv(4096)


def heart_rates(worker, subject):
    return [each["values"]["hr"] for each in worker.get("readings", subject=subject)["items"]][::-1]


def test_each_worker_shows_every_subject_alike(cluster):
    a, b = cluster.all
    own, other = subject_of(a), subject_of(b)
    for name in own, other:
        a.feed(admitted(name, bed="4", unit="MICU"), *readings(name, WELL, WELL))
    assert a.tiles()[other]["conditions"]["sepsis"]["level"] == "low"
    # By now each has worked out the other's features, and must keep them up to date.
    assert b.tiles() == a.tiles()
    for name in own, other:
        b.feed(*readings(name, SEPTIC, SEPTIC, first=3), *readings(name, SEPTIC, first=2))
        b.feed(Void(subject=name, first=START, last=START, reason="another patient's"))
    assert b.tiles() == a.tiles()
    for name in own, other:
        assert a.tiles()[name]["conditions"]["sepsis"]["level"] == "alert"
        assert a.get("stay", subject=name) == b.get("stay", subject=name)
        risks = [w.client().get(f"/fhir/RiskAssessment?subject={name}").json() for w in (a, b)]
        assert risks[0]["entry"][0]["resource"] == risks[1]["entry"][0]["resource"]
        a.feed(Discharge(subject=name, time=START + 9 * HOUR))
        assert name not in a.tiles() | b.tiles()


def test_an_alert_is_sent_once_and_answered_through_the_other_worker(cluster, pager):
    a, b = cluster.all
    name = subject_of(a)
    b.feed(*readings(name, SEPTIC, SEPTIC))
    (raised,) = until(lambda: pager.got(subject=name, condition="sepsis"))
    b.do(f"alerts/{raised['id']}/acknowledge", snooze_minutes=30, verdict="treating", seen=1)
    assert "snoozed it" in a.post(f"alerts/{raised['id']}/acknowledge", seen=1).text
    assert a.get("alerts", subject=name, condition="sepsis")["items"][0]["state"] == "snoozed"
    for worker in a, b:
        assert sum(each["verdicts"]["treating"] for each in worker.get("verdicts")) == 1
    until(lambda: pager.got("alert.acknowledged", id=raised["id"], by="responder"))
    sent = [id for id, _, payload in pager.attempts if payload["data"]["id"] == raised["id"]]
    assert sent == [f"{raised['id']}-raised-1", f"{raised['id']}-acknowledged-1"]


def test_the_owners_refusal_reaches_the_person_who_acted(cluster):
    a, b = cluster.all
    name = subject_of(a)
    b.feed(*readings(name, SEPTIC, SEPTIC))
    b.do("known", subject=name, condition="sepsis", reason="being treated")
    (alert,) = b.get("alerts", subject=name, condition="sepsis")["items"]
    answer = b.post(f"alerts/{alert['id']}/acknowledge")
    assert (answer.status_code, "marked as known" in answer.text) == (422, True)


def test_amounts_added_at_once_through_both_workers_all_count(cluster):
    a, _ = cluster.all
    name = subject_of(a)
    a.feed(*readings(name, WELL))
    form = {"subject": name, "time": iso(START), "values": {"urine": 10}, "add": True}
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda worker: worker.do("readings", **form), cluster.all * 4))
    assert a.get("readings", subject=name)["items"][0]["values"]["urine"] == 80


def test_a_beds_readings_find_their_patient_whichever_worker_hears_of_each(cluster):
    a, b = cluster.all
    first, second = subject_of(a), subject_of(b)
    messages = [(a, oru(None, minute, 70 + minute)) for minute in range(1, 21)]
    messages.insert(10, (b, adt("A01", first, 0)))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda each: send_hl7(*each), messages))
    assert heart_rates(b, first) == list(range(71, 91))
    send_hl7(a, adt("A03", first, 10.5))
    send_hl7(b, adt("A01", second, 10.5))
    assert heart_rates(a, first) == list(range(71, 81))
    assert heart_rates(a, second) == list(range(81, 91))


def test_a_form_and_the_handover_know_what_was_done_through_the_other_worker(cluster):
    a, b = cluster.all
    name = subject_of(a)
    a.feed(admitted(name, bed="1", unit="HDU"), *readings(name, WELL, SEPTIC, SEPTIC))
    form = {"subject": name, "seen": a.get("stay", subject=name)["version"]}
    with ThreadPoolExecutor() as pool:
        sent = [pool.submit(w.post, "details", **form, age=n) for w, n in ((a, 50), (b, 60))]
    stored, asked = sorted((each.result() for each in sent), key=lambda each: each.status_code)
    assert (stored.status_code, "set age to" in asked.text) == (204, True)

    b.do("readings", subject=name, values={"comfort_care": "yes"})
    sheets = [worker.get("handover", unit="HDU", hours=24) for worker in (a, b)]
    own, other = ([s for s in each["subjects"] if s["tile"]["subject"] == name] for each in sheets)
    assert own[0] | {"start": 0} == other[0] | {"start": 0}
    assert other[0]["comfort_care"]["by"] == "responder"
    assert sheets[0]["alerts"] == sheets[1]["alerts"] != []


def test_a_merge_hands_an_alert_to_the_worker_that_owns_the_surviving_id(cluster, pager):
    a, b = cluster.all
    retired, kept = subject_of(a), subject_of(b)
    send_hl7(a, adt("A01", retired, 0, "ICU^9^A"))
    send_hl7(a, oru(retired, 1, 80, obx("2823-3^^LN", 8.5), bed="ICU^9^A"))
    (alert,) = a.get("alerts", subject=retired)["items"]
    send_hl7(b, adt("A40", kept, 2, "", f"MRG|{retired}"))
    cluster.agree()
    a.do(f"alerts/{alert['id']}/acknowledge", seen=alert["version"])
    for worker in a, b:
        (shown,) = until(lambda worker=worker: worker.tiles()[kept]["alerts"])
        assert shown["id"] == alert["id"]
        # This is how a link that was sent before the merge finds its way.
        assert [each["subject"] for each in worker.get("alerts", id=alert["id"])["items"]] == [kept]
        left = worker.get("handover")["discharged"] + worker.get("subjects/discharged")["items"]
        assert retired not in [each["subject"] for each in left]
        assert not worker.daemon.engine_of(retired).alerts.open.get((retired, "deterioration"))

    def told():
        sent = list(pager.accepted.values())
        return [each["type"] for each in sent if each["data"]["subject"] in (retired, kept)]

    assert until(lambda: told()[1:] and told()) == ["alert.raised", "alert.acknowledged"]


def test_a_fhir_result_is_withdrawn_through_another_worker_than_took_it(cluster):
    a, b = cluster.all
    name = subject_of(b)
    wrong = observation(name, START + MINUTE, "hr", ALERT, id=f"{name}-1")
    sent = bundle(encounter(name, START), observation(name, START, "hr", LOW), wrong)
    a.client().post("/fhir", json=sent).raise_for_status()
    assert heart_rates(b, name) == [LOW, ALERT]
    b.client().post("/fhir", json=wrong | {"status": "entered-in-error"}).raise_for_status()
    assert heart_rates(a, name) == [LOW]


def test_a_token_made_or_revoked_on_one_worker_is_so_on_the_other(cluster, cli):
    a, b = cluster.all
    token = cli("user", "add", "nina", "--unit", "MICU", "--data-dir", a.folder).stdout.strip()
    headers = {"Authorization": f"Bearer {token}"}
    assert b.client(None).get("/api/ward", headers=headers).json()["units"] == ["MICU"]
    again = cli("user", "add", "Nina", "--data-dir", b.folder, check=False)
    assert (again.stdout, "already a user" in again.stderr) == ("", True)
    cli("user", "revoke", "nina", "--data-dir", b.folder)
    assert a.client(None).get("/api/ward", headers=headers).status_code == 401

    vouched = partial(a.users.open_session, User("nina", "viewer", now(), expires=FOREVER), "hash")
    with pytest.raises(InputError, match="nina is revoked"):
        a.write(vouched)
    cli("user", "restore", "nina", "--data-dir", b.folder)
    a.write(vouched)


def test_the_audit_holds_what_was_seen_through_any_worker(cluster):
    a, b = cluster.all
    name = subject_of(a)
    a.feed(*readings(name, WELL))
    a.add_user("inspector", "viewer", auditor=True)
    b.client().get("/api/stay.csv", params={"subject": name}).raise_for_status()
    visits = a.get("audit", "inspector", subject=name, action="exported")["items"]
    assert [visit["user"] for visit in visits] == ["responder"]


def test_a_test_notification_goes_once_from_either_page(cluster, pager):
    for worker in cluster.all:
        worker.do("deliveries/test")
    until(lambda: len(pager.got("test")) == 2)
    cluster.agree()
    assert sum(payload["type"] == "test" for *_, payload in pager.attempts) == 2


def test_a_record_too_large_for_one_message_is_whole(cluster):
    a, b = cluster.all
    name = subject_of(a)
    a.feed(*readings(name, WELL))
    markers = [Marker(subject=name, time=START + n, label="é" * 5000) for n in range(250)]
    b.feed(*markers)
    assert len(b.rows(f"SELECT 1 FROM journal WHERE subject = '{name}'")) == 251


def test_the_system_page_lists_the_workers_and_what_each_does(cluster):
    system = cluster.all[1].get("system")
    workers = system["cluster"]["workers"]
    assert (system["cluster"]["worker"], system["cluster"]["warnings"]) == ("b", [])
    assert system["cluster"]["servers"] == {"nats-1": True, "nats-2": True, "nats-3": True}
    assert sorted(n for each in workers for n in each["partitions"]) == [0, 1, 2, 3]
    assert sorted(r for each in workers for r in each["roles"]) == ["delivery", "devices", "upkeep"]
    assert [(each["name"], each["fault"]) for each in system["sources"]] == [
        ("mqtt", None),
        ("hl7", None),
    ]
