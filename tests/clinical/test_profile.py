import re
from pathlib import Path

import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Profile, load_profile
from stream_ee.clinical.time import HOUR, MINUTE

MANUAL = (Path(__file__).parents[2] / "docs/profiles.md").read_text("utf-8")


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "lab.toml").write_text(text, "utf-8-sig")
        return load_profile(str(tmp_path / "lab.toml"))

    return load


def test_the_shipped_profiles_have_their_slots_and_sourced_thresholds():
    human, swine = load_profile("human"), load_profile("swine")
    assert (human.slot, human.expected_interval, human.baseline) == (HOUR, HOUR, None)
    assert (swine.slot, swine.baseline) == (20 * MINUTE, HOUR)
    for channel in (*human.channels.values(), *swine.channels.values()):
        assert channel.source or (channel.low, channel.high) == (None, None)


def test_aliases_work_in_any_case_and_a_cuff_ranks_second():
    human = load_profile("human")
    assert human.find("o2sat") == human.find("SpO₂") == ("spo2", 1)
    assert human.find("Heart Rate") == ("hr", 1)
    assert human.find("NIMAP") == ("map", 0)
    assert "Did you mean creatinine?" in human.unknown("creatinin")
    assert "Did you mean" not in human.unknown("Name") + human.unknown("Operator")


def test_the_manual_lists_every_channel_with_its_range():
    for name, channel in load_profile("human").channels.items():
        ends = "{:g} to {:g}".format(*channel.plausible).replace("-", "−")
        assert (
            f"| `{name}` |"
            + ("" if channel.words else f" {channel.unit} | {ends}".replace("  ", " "))
            in MANUAL
        )


def test_the_manual_s_profile_needs_no_vital_signs_and_round_trips(load):
    profile = load(re.search(r"```toml.*?\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert (profile.name, profile.species, profile.slot) == ("lab", "swine", 10 * MINUTE)
    assert list(profile.channels) == [
        *list(load_profile("swine").channels)[:-2],
        "il6",
        "pct",
        "angiotensin",
        "height",
    ]
    assert profile.ee_channels == ("il6", "pct")
    assert profile.channels["il6"].value(0.2, "ng/ml") == 200
    assert (profile.channels["hr"].low, profile.channels["hr"].high) == (58, 120)
    assert (profile.find("herzfrequenz"), profile.find("pulse")) == (("hr", 1), ("hr", 0))
    assert Profile.model_validate_json(profile.model_dump_json()) == profile


def test_added_channels_join_the_entropies_and_false_removes_a_threshold(load):
    profile = load('extends = "human"\n[channels.crp]\nhigh = 10\n[channels.hr]\nlow = false')
    assert profile.ee_channels[-2:] == profile.bls_channels[-2:] == ("resp", "crp")
    assert profile.channels["hr"].low is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('extends = "dog"', 'extends = "human"'),
        ("extends = ", "not TOML"),
        ('extends = "swine"\nslot = 5', "slot is not known here"),
        ('extends = "swine"\nspecies = "human"', "other than swine needs extends"),
        ('extends = "animal"\nspecies = "Swine"', "swine has limits and models"),
        ('extends = "animal"\nspecies = "<b>"', "species"),
        ('extends = "animal"\n[conditions.flu]\nhorizon_hours = 0', "serves one species"),
        ('extends = "swine"\nee_channels = ["hrr"]', "Did you mean hr?"),
        ('extends = "swine"\nee_window_minutes = 0', "or false for none"),
        ('extends = "swine"\nbls_channels = ["ph"]', "give ph a low or a high"),
        ('extends = "swine"\nchannels = ["il6"]', "as a table"),
        ('extends = "swine"\n[channels.creatinine]\nunit = "µmol/L"', "cannot change"),
        ('extends = "swine"\n[channels.Pulse]', "already names the channel hr"),
        ('extends = "swine"\n[channels.time]', "cannot name a channel"),
        ('extends = "swine"\n[channels.x]\nplausible = [5, 1]', "channels.x: plausible must"),
        ('extends = "swine"\n[channels.x]\nunits = { g = 0 }', "above 0"),
    ],
)
def test_a_faulty_profile_is_refused_by_name(load, text, words):
    with pytest.raises(InputError, match=f"lab.toml.*{re.escape(words)}"):
        load(text)


def test_a_profile_s_own_channels_keep_the_positions_that_stored_models_know(tmp_path):
    (path := tmp_path / "lab.toml").write_text('extends = "swine"\nchannels.il6.unit = "pg/mL"')
    assert load_profile(path).index["il6"] == 70
