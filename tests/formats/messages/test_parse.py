import json
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stream_ee.clinical.channel import NO_VALUE_CODES
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import DAY, HOUR, MINUTE, iso, to_millis
from stream_ee.events.inputs import Admission, Discharge, Marker, Reading
from stream_ee.events.values import check_subject
from stream_ee.formats.messages.parse import Parser, payload
from stream_ee.formats.messages.topics import split, topic
from stream_ee.formats.messages.wire import KINDS

HUMAN = load_profile("human")
PARSER = Parser(HUMAN)
NOW = 1772360400000  # 2026-03-01T10:20:00Z


def parse(kind="readings", parser=PARSER, now=NOW, **fields):
    return parser.parse(kind, "p1", json.dumps({"time": NOW} | fields).encode(), now)


def codes(parsed):
    return [problem.code for problem in parsed.problems]


def test_an_admission_names_a_care_unit_and_never_a_weights_unit():
    assert parse("admit", unit=" MICU ", weight_kg=70)[0].unit == "MICU"
    refused = parse("admit", unit="lb", weight_kg=154)
    assert (refused[0], codes(refused)) == (None, ["ambiguous"])


@pytest.mark.parametrize(
    "time",
    ["2026-03-01T10:20:00Z", "2026-03-01 11:20+01:00", "2026-03-01t10:20:00.000z", 1772360400,
     1772360400.0, 1772360400000, "1772360400"],
)  # fmt: skip
def test_every_spelling_of_a_time_gives_the_same_reading(time):
    assert parse(time=time, values={"hr": 104}) == (
        Reading(subject="p1", time=NOW, values={"hr": 104}),
        [],
    )


@pytest.mark.parametrize(
    ("time", "code"),
    [("2026-03-01T10:20:00", "no_zone"), ("2026-03-01", "bad_time"), ("yesterday", "bad_time"),
     (None, "bad_time"), (True, "bad_time"), (float("nan"), "bad_time"), (10**400, "bad_time"),
     (NOW + 5 * MINUTE + 1, "wrong_clock"), (NOW - 367 * DAY, "wrong_clock"), (0, "wrong_clock"),
     ("0001-01-01T00:00:00+14:00", "wrong_clock")],
    ids=lambda value: str(value)[:30],
)  # fmt: skip
def test_a_bad_time_refuses_the_message(time, code):
    parsed = parse(time=time, values={"hr": 104})
    assert (parsed.message, codes(parsed)) == (None, [code])


def test_a_live_feed_in_local_time_goes_on_as_the_clocks_go_back():
    berlin = Parser(HUMAN, "Europe/Berlin")
    first = to_millis(datetime.fromisoformat("2026-10-25T02:30+02:00"))

    def at(now, time="2026-10-25T02:30:00"):
        return parse("discharge", berlin, now, time=time)

    assert at(first).message.time == first
    assert at(first + HOUR).message.time == first + HOUR
    assert codes(at(first + 3 * HOUR)) == ["time_in_doubt"]
    skipped = at(first, "2026-03-29T02:30:00")
    assert (iso(skipped.message.time), codes(skipped)) == (
        "2026-03-29T01:30:00Z",
        ["time_in_doubt"],
    )


@pytest.mark.parametrize(
    ("given", "code"),
    [(None, "missing"), (float("nan"), "not_a_number"), (float("inf"), "not_a_number"),
     (True, "not_a_number"), (-999, "missing"), (1e9, "implausible"), ("lots", "not_a_number"),
     ("", "missing"), ([40], "not_a_number"), ("1,200", "ambiguous"),
     ("1_0", "not_a_number"), ({"value": 1, "units": "L"}, "not_a_number"),
     ({"value": "1 L", "unit": "mL"}, "ambiguous"), ({"value": 40, "unit": "oz"}, "unknown_unit")],
)  # fmt: skip
def test_a_bad_value_loses_only_itself(given, code):
    message, (problem,) = parse(values={"hr": 104, "urine": given})
    assert message.values == {"hr": 104}
    assert (problem.code, problem.channel) == (code, "urine")


def test_values_are_read_as_devices_write_them():
    sent = {"HR": " 104 ", "Temp": "101,3 °F", "O2Sat": 0.97, "oxygen": True, "ACVPU": "v",
            "pH": "7,351", "creatinine": {"value": "88.4", "unit": "umol/l"}}  # fmt: skip
    assert parse(values=sent).message.values == {
        "hr": 104, "temp": 38.5, "spo2": 97, "oxygen": 1, "consciousness": 2, "ph": 7.351,
        "creatinine": 1,
    }  # fmt: skip


@pytest.mark.parametrize("values", [{"map": 70, "NIMAP": 90}, {"NIMAP": 90, "map": 70}])
def test_an_arterial_pressure_beats_a_cuff(values):
    assert parse(values=values).message.values == {"map": 70}


def test_a_reading_of_only_an_unknown_channel_names_the_nearest():
    message, (problem,) = parse(values={"lactat": 2})
    assert (message, problem.code) == (None, "unknown_channel")
    assert "Did you mean lactate?" in problem.text


def test_an_admission_keeps_its_good_fields():
    parsed = parse("admit", age=670, sex="F", bed=4, weight_kg="154 lb", creatinine=0.9)
    assert parsed.message == Admission(
        subject="p1", time=NOW, sex="female", bed="4", weight_kg=69.8532
    )
    assert codes(parsed) == ["unknown_field", "implausible"]


def test_a_sender_s_own_fields_pass_unless_they_change_the_meaning():
    assert codes(parse(values={"hr": 80}, device="m7", subject="p1", unit="ICU")) == []
    assert codes(parse(values={"hr": {"value": 80, "quality": "good"}})) == []
    assert codes(parse(values={"hr": 80}, map=70)) == ["unknown_field"]
    assert parse(values={"weight": 154}, unit="lb").message is None
    assert parse(values={"hr": 80}, subject="p2").message is None


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b"", "bad_json"),
        (b"\xff", "bad_json"),
        (b"[1]", "bad_message"),
        (b'{"values": {"hr": 80}}', "bad_message"),
        (b'{"time": 1772360400, "values": {}}', "bad_message"),
        (json.dumps({"time": NOW, "values": dict.fromkeys(range(257), 1)}).encode(), "bad_message"),
        (b" " * 65537, "too_large"),
        (b"[" * 9 + b"]" * 9, "too_deep"),
        (b"[" * 60000, "too_deep"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_or_oversized_message_is_refused(sent, code):
    parsed = PARSER.parse("readings", "p1", sent, NOW)
    assert (parsed.message, codes(parsed)) == (None, [code])


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
    | st.text("0123456789.,-+e< '°FkPa%", max_size=10),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.sampled_from(["value", "unit", "x"]), inner),
    max_leaves=4,
)  # fmt: skip
MESSAGES = st.fixed_dictionaries(
    {
        "time": st.just(NOW) | st.just(NOW // 1000) | ANYTHING,
        "values": st.dictionaries(st.sampled_from(list(HUMAN.channels)) | st.text(), ANYTHING),
    },
    optional=dict.fromkeys(["age", "sex", "bed", "weight_kg", "label", "unit"], ANYTHING),
)


@settings(max_examples=300)
@given(st.sampled_from(list(KINDS)), MESSAGES.map(lambda m: json.dumps(m).encode()) | st.binary())
def test_anything_gives_a_plausible_message_or_a_reason(kind, sent):
    message, problems = PARSER.parse(kind, "p1", sent, NOW)
    assert message or problems
    assert all(problem.text.encode() and len(problem.text) < 500 for problem in problems)
    for name, value in getattr(message, "values", {}).items():
        assert HUMAN.channels[name].plausible[0] <= value <= HUMAN.channels[name].plausible[1]


@given(
    st.fixed_dictionaries(
        {
            name: st.sampled_from(sorted(channel.words.values()))
            if channel.words
            else st.floats(*channel.plausible).filter(lambda value: value not in NO_VALUE_CODES)
            for name, channel in HUMAN.channels.items()
        }
    )
)
def test_any_message_survives_the_wire(values):
    for message in (
        Reading(subject="p1", time=NOW - 1, values=values),
        Admission(
            subject="p1", time=NOW, age=0, baseline_creatinine=values["creatinine"], bed="4B"
        ),
        Marker(subject="p1", time=NOW, label="Infusion läuft"),
        Discharge(subject="p1", time=NOW),
    ):
        kind, sent = payload(message, HUMAN)
        assert PARSER.parse(kind, "p1", sent, NOW) == (message, [])


@given(st.text("/+#%2FB35 .$aé") | st.text())
@example("=cmd()")
@example("../x")
@example("a%2Fb")
@example("a%2E.b c%20")
@example("x" * 129)
def test_a_name_survives_a_topic_or_is_refused_everywhere(subject):
    name = topic("icu/a", subject, "readings")
    assert name.count("/") == 3
    assert not {"+", "#"} & set(name)
    try:
        check_subject(subject)
    except InputError:
        with pytest.raises(InputError):
            split("icu/a", name)
    else:
        assert split("icu/a", name) == (subject, "readings")
        for_nats = topic("icu/a", subject, "readings", for_nats=True)
        assert not {".", " "} & set(for_nats)
        assert split("icu/a", for_nats) == (subject, "readings")


@pytest.mark.parametrize(
    "name", ["s/p1", "s/p1/reading", "s/a/b/readings", "t/p1/admit", "s//admit"]
)
def test_a_stray_topic_is_refused(name):
    with pytest.raises(InputError):
        split("s", name)


@pytest.mark.parametrize(
    ("sent", "value", "bound"),
    [(">15", 15, ">"), ("≥ 15", 15, ">"), ({"value": ">1326", "unit": "umol/L"}, 15, ">"),
     ("<0.2", 0.2, "<")],
)  # fmt: skip
def test_a_censored_result_is_taken_at_its_limit_and_survives_a_replay(sent, value, bound):
    reading, problems = parse(values={"creatinine": sent})
    assert (reading.values, problems) == ({"creatinine": pytest.approx(value)}, [])
    assert reading.bounds == {"creatinine": bound}
    kind, body = payload(reading, HUMAN)
    assert PARSER.parse(kind, "p1", body, NOW) == (reading, [])


def test_a_correction_and_a_withdrawal_are_read_and_survive_a_replay():
    reading, _ = parse(values={"hr": 80}, withdraw=["Lactic acid"], corrected=NOW, replayed=True)
    assert (reading.withdrawn, reading.corrected, reading.replayed) == (("lactate",), NOW, True)
    kind, body = payload(reading, HUMAN)
    assert PARSER.parse(kind, "p1", body, NOW) == (reading, [])


def test_a_correction_must_say_when_it_was_made_and_not_contradict_itself():
    assert "when the correction was made" in parse(values={"hr": 80}, corrected=True)[1][0].text
    assert codes(parse(values={"hr": 80}, withdraw=["hr"])) == ["ambiguous"]


@pytest.mark.parametrize("known", [["AKI", "sepsis"], "sepsis, aki"])
def test_an_admission_marks_conditions_as_known(known):
    assert parse("admit", known=known).message.known == ("sepsis", "aki")
    assert codes(parse("admit", known="gout")) == ["implausible"]


@pytest.mark.parametrize(("glucose", "is_told"), [(22, True), (10, True), (5.5, False)])
def test_someone_is_told_of_a_glucose_with_no_unit_that_may_be_critical(glucose, is_told):
    (problem,) = parse(values={"glucose": glucose}).problems
    assert problem.code == "ambiguous"
    assert (f"{glucose} may be critical" in (problem.critical or "")) == is_told
