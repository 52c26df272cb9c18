"""Every command and report says what became of the values that it was given."""

import json

import pytest

import stream_ee
from stream_ee.clinical.time import HOUR
from stream_ee.cohorts.stored import stored_account
from stream_ee.engine.engine import Engine, Timing
from stream_ee.events.inputs import Entry, Reading
from stream_ee.reports.cards.card import cards
from stream_ee.store.archive import Archive
from stream_ee.store.refusals import RefusedInput
from stream_ee.store.store import open_store
from tests.cohorts.made_up import command, heart_rate_model
from tests.training.test_adaptation import site

SAID = "2,159 of 2,162 values were used, and 3 left out."
FAULTS = {"hr implausible": 2, "temp not a number": 1}
STORED = {"given": 2162, "used": 2159, "left_out": FAULTS, "passed_over": []}
MODEL = "--model", "pulse"
OUTCOMES = "--outcomes", "outcomes.csv"
HUMAN = "--profile", "human"


@pytest.fixture
def ward(tmp_path, monkeypatch):
    """60 subjects, 12 hours and 3 channels, and one more row. Three values are faulty."""
    monkeypatch.chdir(tmp_path)
    frame, outcomes = site({"hr": 3}, cases=25, controls=35)
    frame[0, "hr"] = 999
    frame.write_csv("ward.csv")
    with (tmp_path / "ward.csv").open("a") as file:
        file.write(f"s0-1,{frame['time'][0]},998,<b>,\n")
    outcomes.write_csv("outcomes.csv")
    heart_rate_model(tmp_path / "pulse")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "reports"),
    [
        (("score", *MODEL, "--out", "scores.csv"), []),
        (("label", *HUMAN, "--out", "found.csv"), []),
        (("threshold", *MODEL, "--condition", "sepsis", "--risk", 0.4, "--out", "new"), []),
        (("evaluate", *MODEL, *OUTCOMES), ["evaluation.html", "evaluation.json"]),
        (("study", *HUMAN, *OUTCOMES, "--splits", 2, "--jobs", 1), ["study.html"]),
    ],
)
def test_a_command_and_its_reports_give_one_account(ward, arguments, reports):
    said = command(*arguments, "ward.csv").stderr
    assert f"{SAID}\n  2  hr implausible\n  1  temp not a number\n" in said
    for name in reports:
        text = (ward / name).read_text("utf-8")
        if name.endswith(".json"):
            assert json.loads(text)["account"] == STORED
        else:
            assert SAID in text
            assert ">temp not a number</td>" in text


@pytest.mark.filterwarnings("ignore::stream_ee.DataWarning")
def test_python_writes_the_same_account(ward):
    stream_ee.evaluate("ward.csv", model="pulse", outcomes="outcomes.csv", out="mine.html")
    assert json.loads((ward / "mine.json").read_bytes())["account"] == STORED


def test_a_report_on_one_subject_counts_the_others_as_left_out(ward):
    command("report", "ward.csv", *MODEL, "--subject", "s0-5", "--jobs", 1)
    page = (ward / "report.html").read_text("utf-8")
    assert "36 of 2,162 values were used, and 2,126 left out." in page
    assert ">of another subject</td>" in page


def test_a_file_of_a_folder_that_is_not_read_is_named(ward):
    (folder := ward / "export").mkdir()
    (ward / "ward.csv").rename(folder / "ward.csv")
    (folder / "labs.sav").write_bytes(b"$FL2")
    said = command("score", "export", *MODEL, "--out", "scores.csv").stderr
    assert f"{SAID} Not read, and so not counted: export/labs.sav." in said


@pytest.mark.slow
def test_a_trained_models_reports_and_card_have_the_account(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("simulate", "--out", "pigs.csv", "--seed", 1, "--controls", 6, "--septic", 6)
    (tmp_path / "more.csv").write_text("subject,time,hr\nsim-pig-01,2026-03-01T09:00Z,999\n")
    options = "--profile", "swine", "--outcomes", "pigs.outcomes.csv", "--out", "model", "--quick"
    command("train", "pigs.csv", "more.csv", *options)
    for name in "training", "evaluation":
        account = json.loads((tmp_path / f"model/{name}.json").read_bytes())["account"]
        assert account["left_out"] == {"hr implausible": 1}
        said = f"{account['used']:,} of {account['used'] + 1:,} values were used, and 1 left out."
        assert said in (tmp_path / f"model/{name}.html").read_text("utf-8")
    assert said in cards(tmp_path / "model")["swine-sepsis.md"]


def test_a_data_folder_accounts_for_its_refusals_and_corrections(tmp_path):
    pipeline = heart_rate_model(tmp_path / "pulse")
    readings = [
        Reading(subject="ann", time=HOUR, values={"hr": 80, "temp": 37}),
        Reading(subject="ann", time=HOUR, values={"hr": 85}),
        Reading(subject="bob", time=HOUR, values={"hr": 70}),
    ]
    refused = [
        *[RefusedInput(HOUR, "topic", "ann", "implausible", "hr 999 is not plausible")] * 3,
        RefusedInput(HOUR, "topic", None, "bad_json", "not JSON"),
    ]
    engine = Engine(pipeline, Timing())
    with open_store(data := tmp_path / "data", pipeline) as store:
        outcome = engine.fold(Entry(HOUR, each) for each in readings)
        store.save(outcome, refused, engine.uptime, HOUR, lambda *_: [])
    with Archive(data) as archive:
        whole, ann = stored_account(archive), stored_account(archive, ["ann"])
    left_out = {"refused value or message: implausible": 3, "sent again, corrected or voided": 1}
    assert (ann.used, ann.left_out) == (2, left_out)
    assert (whole.used, whole.left_out) == (3, left_out | {"refused value or message: bad json": 1})
    command("report", "--data-dir", data, "--out", tmp_path / "ward.html")
    page = (tmp_path / "ward.html").read_text("utf-8")
    assert "3 of 8 values were used, and 5 left out." in page
    assert "implausible (3), bad json (1)" in page
