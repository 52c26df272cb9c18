"""Every action says what its sender saw, and asks if that has changed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE, iso
from stream_ee.events.inputs import Acknowledge, Entry, Marker, Reading, Tick
from tests.web.site import ALERT, LOW, START, admitted, hourly, readings


@pytest.fixture(scope="module")
def site(shared_site):
    shared_site.add_user("Ann")
    shared_site.add_user("Ben")
    return shared_site


@pytest.fixture
def name(site, request):
    """A subject of this test's own, with a sepsis page."""
    name = f"p{abs(hash(request.node.name))}"
    site.feed(admitted(name, weight_kg=70), *hourly(name, LOW, ALERT, temp=37))
    site.feed(Marker(subject=name, time=START, label="turned"))
    return name


def opened(site, name, path):
    """Ann opens a form. The function that sends it gives its questions, or none once stored."""
    if path == "acknowledge":
        (alert,) = site.tiles()[name]["alerts"]
        path, given = f"alerts/{alert['id']}/acknowledge", {"seen": alert["version"]}
    else:
        given = {"subject": name, "seen": site.get("stay", subject=name)["version"]}

    def send(user="Ann", **form):
        answer = site.post(path, user, **given, **form)
        assert answer.status_code in (204, 409), answer.text
        return answer.json()["questions"] if answer.content else []

    return send


SNOOZE, ACTING = {"snooze_minutes": 30}, {"verdict": "acting"}
KNOWN = {"condition": "sepsis", "reason": "treated"}
VOID = {"first": START, "last": START, "reason": "slip"}
TURNED = {"label": "turned", "time": iso(START)}
ANSWER = "acknowledge"
CORRECTION = "readings", {"time": START, "was": {"hr": LOW}, "values": {"hr": 85}}
COMFORT, NO_COMFORT = (("readings", {"values": {"comfort_care": each}}) for each in (1, 0))
DOSE = ("readings", {"values": {"antibiotic": "yes"}})
CASES = [
    # What Ben did meanwhile, what Ann then sends, and what she is asked.
    ([(ANSWER, SNOOZE)], (ANSWER, ACTING), "Ben snoozed it until"),
    ([(ANSWER, SNOOZE)], (ANSWER, {"snooze_minutes": 60}), "changes the snooze"),
    ([(ANSWER, SNOOZE)], (ANSWER, SNOOZE), None),
    ([(ANSWER, SNOOZE), (ANSWER, {})], (ANSWER, {}), None),
    ([(ANSWER, {})], (ANSWER, SNOOZE), "Ben acknowledged it"),
    ([(ANSWER, ACTING)], (ANSWER, {"verdict": "not_real"}), "Ben answered “acting on it”"),
    ([(ANSWER, ACTING)], (ANSWER, ACTING), None),
    ([(ANSWER, ACTING)], (ANSWER, {}), None),
    ([("known", KNOWN), ("known", KNOWN | {"known": False})], (ANSWER, {}), "Ben made it page"),
    ([("known", KNOWN), ("known", KNOWN | {"known": False})], ("known", KNOWN), "“Page again”"),
    ([("known", KNOWN)], ("known", KNOWN | {"known": False}), "Ben marked sepsis as known"),
    ([("known", KNOWN)], ("known", KNOWN | {"reason": "other words"}), None),
    ([("known", KNOWN)], ("known", KNOWN | {"condition": "aki"}), None),
    ([(ANSWER, SNOOZE)], ("known", KNOWN), "Ben snoozed the sepsis alert"),
    ([CORRECTION], ("voids", VOID), "Ben entered heart rate 85"),
    ([CORRECTION], ("voids", VOID | {"channel": "temp"}), None),
    ([("voids", VOID)], ("voids", VOID), None),
    ([("voids", VOID)], CORRECTION, "Ben voided every value"),
    ([("readings", {"values": {"hr": 90}})], CORRECTION, None),
    ([("readings", {"values": {"urine": 40}})], ("readings", {"values": {"urine": 40}}), "40 mL"),
    ([DOSE], DOSE, "Ben entered antibiotic given"),
    ([DOSE], ("readings", DOSE[1] | {"time": START + 40 * HOUR}), "Ben entered antibiotic given"),
    ([COMFORT], COMFORT, None),
    ([COMFORT, NO_COMFORT], COMFORT, "Ben entered comfort care no"),
    ([("details", {"weight_kg": 72})], ("details", {"weight_kg": 75}), "Ben set weight to 72"),
    ([("details", {"weight_kg": 72})], ("details", {"weight_kg": 72, "age": 50}), None),
    ([("details", {"unit": "MICU"})], ("details", {"unit": None}), "Ben set unit to MICU"),
    ([("markers", {"label": "fluids"})], ("markers", {"label": "fluids"}), "Ben added the marker"),
    ([("markers/remove", TURNED)], ("markers/remove", TURNED), None),
    ([("moves", {"bed": "theatre"})], ("discharges", {}), "Ben set bed to theatre"),
    ([(ANSWER, {})], ("discharges", {}), "which is acknowledged"),
    ([("discharges", {})], ("discharges", {}), None),
]  # fmt: skip


@pytest.mark.parametrize(("meanwhile", "action", "asked"), CASES)
def test_an_action_asks_only_about_what_it_would_undo(site, name, meanwhile, action, asked):
    send, form = opened(site, name, action[0]), action[1]
    for path, body in meanwhile:
        bens = opened(site, name, path)
        if questions := bens("Ben", **body):
            assert bens("Ben", confirmed=questions, **body) == []
    before = site.get("stay", subject=name)["version"]
    questions = send(**form)
    if asked is None:
        assert questions == []
    else:
        assert asked in questions[0]
        assert site.get("stay", subject=name)["version"] == before
        assert send(confirmed=questions, **form) == []
        assert site.get("stay", subject=name)["version"] != before


def test_a_second_action_from_one_view_is_not_asked_about_the_first(site, name):
    for path, first, second in (ANSWER, SNOOZE, {}), ("details", {"age": 5}, {"age": 6}):
        send = opened(site, name, path)
        assert send(**first) == []
        assert "Meanwhile, Ann" in send("Ben", acted=True, **second)[0]
        assert send(acted=True, **second) == []


def test_every_action_takes_what_was_seen(site):
    api = site.client().get("/openapi.json").json()
    schemas = api["components"]["schemas"]
    forms = [f"/{name}'" for name in schemas if "seen" in schemas[name].get("properties", ())]
    for path, methods in api["paths"].items():
        if "post" in methods and not path.startswith("/api/deliveries"):
            assert any(form in str(methods["post"]) for form in forms), path


def test_readings_and_a_reminder_ask_nothing_but_a_worse_stage_does(site):
    name = "kidneys"
    site.feed(admitted(name), *readings(name, {"creatinine": 1}, {"creatinine": 2.5}))
    send = opened(site, name, ANSWER)
    site.feed(*readings(name, {"creatinine": 2.6}, first=2))
    site.on_loop(lambda: site.daemon.processor.record([Entry(now() + 20 * MINUTE, Tick())]))
    assert site.tiles()[name]["alerts"][0]["state"] == "escalated"
    assert send() == []

    forms = {ANSWER: {}, "known": KNOWN | {"condition": "aki"}, "discharges": {}}
    sends = {path: opened(site, name, path) for path in forms}
    site.feed(*readings(name, {"creatinine": 3.5}, first=3))
    for path, form in forms.items():
        assert "has risen to stage 3" in sends[path](**form)[0]


def test_of_two_answers_at_once_the_second_asks(site, name):
    send = opened(site, name, ANSWER)
    with ThreadPoolExecutor() as pool:
        answers = pool.submit(send, "Ann"), pool.submit(send, "Ben", **SNOOZE)
    assert sorted(len(each.result()) for each in answers) == [0, 1]

    (alert,) = site.tiles()[name]["alerts"]
    late = Acknowledge(subject=name, alert=alert["id"], version=alert["version"] - 1)
    outcome = site.on_loop(lambda: site.daemon.processor.record([Entry(now(), late, "Ann")]))
    assert "just changed" in outcome.refused[0][1]


def test_an_answer_that_is_told_the_news_is_audited(site, name):
    site.add_user("Cy", auditor=True)
    send = opened(site, name, ANSWER)
    assert send("Ben", **SNOOZE) == []
    assert send("Cy")
    (look,) = site.get("audit", "Cy", user="Cy", subject=name)["items"]
    assert look["action"] == "listed"


def test_a_running_monitor_cannot_keep_a_span_from_being_voided(site, name):
    send, span = opened(site, name, "voids"), VOID | {"last": START + MINUTE, "channel": "hr"}
    site.feed(Reading(subject=name, time=START, values={"hr": 81}))
    assert (asked := send(**span)) == ["Meanwhile, a device sent values that are within this span."]
    site.feed(Reading(subject=name, time=START, values={"hr": 82}))
    assert send(confirmed=asked, **span) == []


def test_a_void_or_a_correction_that_changes_who_is_paged_says_so(sites):
    site, name = sites(profile="human"), "p1"
    site.add_user("Ann")
    site.feed(*hourly(name, LOW, ALERT, temp=37))

    def asked(hour, **form):
        span = {"first": START + hour * HOUR, "last": START + hour * HOUR, "reason": "slip"}
        return " ".join(opened(site, name, "voids")(**span, **form))

    assert "sepsis alert rests on this" in asked(1)
    assert asked(1, channel="temp") == ""
    cares = {"antibiotic": 1}, {"comfort_care": 1}, {"comfort_care": 1}
    site.feed(*readings(name, *cares, first=2))
    assert "no longer counts antibiotic" in asked(2)
    assert asked(3) == ""
    assert "withdraws comfort care" in asked(4)
    no = {"time": START + 4 * HOUR, "was": {"comfort_care": 1}, "values": {"comfort_care": "no"}}
    assert "withdraws comfort care" in opened(site, name, "readings")(**no)[0]
    site.feed(*readings(name, {"comfort_care": 0}, first=5))
    assert "nobody will be paged" in asked(5)


def test_only_a_number_that_needs_its_unit_asks_about_the_default_one(site, name):
    def asked(channel, value, unit):
        values = {channel: {"value": str(value), "unit": unit}}
        return " ".join(opened(site, name, "readings")(values=values))

    assert "Could it be in µg/min?" in asked("noradrenaline", 8, "µg/kg/min")
    assert "Could it be in µmol/L" in asked("creatinine", 40, "mg/dL")
    assert "Could it be in mmol/L" in asked("glucose", 6, "mg/dL")
    assert "Could it be in µmol/L" in asked("bilirubin", 20, "mg/dL")
    assert "Could it be in lb?" in asked("weight", 154, "kg")
    assert asked("bilirubin", 1.2, "mg/dL") == asked("weight", 70, "kg") == ""
    assert asked("noradrenaline", 0.1, "µg/kg/min") == asked("noradrenaline", 8, "µg/min") == ""
    assert asked("creatinine", 1.1, "mg/dL") == asked("creatinine", 3000, "µmol/L") == ""


def test_a_new_unit_keeps_a_bed_that_only_the_readings_named(site):
    site.feed(Reading(subject="placed", time=START, values={"hr": 80}, place=("MICU", "7")))
    site.do("details", subject="placed", unit="SICU")
    assert site.tiles()["placed"]["bed"] == "7"


def test_an_admission_never_guesses_whether_it_is_the_same_person(site):
    def refusal(subject="Lee, Jo", **form):
        answer = site.post("admissions", subject=subject, confirmed=[], **form)
        return answer.content and answer.json()["detail"]

    assert "no subject" in refusal(returning=True)
    assert not refusal(returning=False, age=40)
    assert not refusal("Lee, Jo (77)", returning=False, age=81)
    for returning in True, False:
        assert "on the ward (40 years)" in refusal(returning=returning, age=50)
    site.do("discharges", subject="Lee, Jo")
    assert "Lee, Jo (77) is already on the ward (81 years)" in refusal(returning=False)
    assert not refusal(returning=True)
    assert site.tiles()["Lee, Jo"]["stay"] == 2
