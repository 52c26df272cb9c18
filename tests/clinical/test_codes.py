from contextlib import suppress

import pytest

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes, _shipped
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Named, Profile, load_profile
from stream_ee.events.observation import Code, What
from stream_ee.events.resolver import Resolver

HUMAN = load_profile("human")
CODES = Codes(HUMAN)


def channel_of(system, code, profile=HUMAN):
    with suppress(Refusal):
        return Resolver(profile).channel(What((Code(system, code),)))


def extended(tmp_path, text):
    (tmp_path / "site.toml").write_text(f'extends = "human"\n{text}')
    return load_profile(tmp_path / "site.toml")


def test_every_shipped_code_names_a_channel():
    for system, table in _shipped()["codes"].items():
        assert all(CODES.meaning(system, code).channel in HUMAN.channels for code in table)


def test_every_loinc_code_has_its_check_digit():
    for code in _shipped()["codes"]["LOINC"]:
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
        assert (sum(digits[::2]) + sum(doubled)) % 10 == 0, code


@pytest.mark.parametrize(
    ("system", "code", "expected"),
    [
        ("MDC", "150033", Named("sbp")),
        ("MDC", "150039", Named("map")),
        ("MDIL", "0002-4A17", Named("map")),
        ("MDC", "150023", Named("map", 0)),
        ("LN", "32693-4", Named("lactate")),
        ("", "8867-4", Named("hr")),
        ("MDC", "150045", Named("pap_systolic")),
        ("MDC", "150087", Named("cvp")),
        ("MDIL", "0002-4a1f", Named("pap_mean")),
        ("MDIL", "0002-4822", Named("hr", 0)),
        ("MDC", "150017", None),  # a pressure from an unspecified site
        ("", "150033", None),
        ("99LAB", "8867-4", None),
    ],
)
def test_a_code_means_its_channel_and_no_other(system, code, expected):
    assert channel_of(system, code) == expected


@pytest.mark.parametrize(
    ("channel", "system", "code", "number", "expected"),
    [
        ("temp", "MDIL", "0004-17a0", 38, 38),
        ("temp", "MDC", "266560", 100.4, 38),
        ("temp", "UCUM", "[degF]", 100.4, 38),
        ("map", "UCUM", "mm[Hg]", 70, 70),
        ("wbc", "UCUM", "{cells}/uL", 8200, 8.2),
        ("wbc", "", "giga.l-1", 8.2, 8.2),
        ("gcs", "UCUM", "{score}", 15, 15),
    ],
)
def test_a_coded_unit_is_converted(channel, system, code, number, expected):
    assert HUMAN.channels[channel].value(number, CODES.unit(system, code)) == expected


def test_a_site_adds_changes_and_removes_codes(tmp_path):
    profile = extended(
        tmp_path,
        """
        codes.99LAB = { LAC = "lactate", POC = { second_best = "lactate" } }
        codes.LN = { 2708-6 = "sao2", 8867-4 = false }
        unit_codes.99LAB = { 17 = "mmol/L" }
        """,
    )
    stored = Profile.model_validate_json(profile.model_dump_json())
    assert channel_of("99LAB", "lac", stored) == Named("lactate")
    assert channel_of("99LAB", "POC", stored) == Named("lactate", 0)
    assert channel_of("LOINC", "2708-6", stored) == Named("sao2")
    assert channel_of("LOINC", "8867-4", stored) is None
    assert Codes(stored).unit("99LAB", "17") == "mmol/L"


def test_a_code_for_no_channel_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"codes\.L\.LAC: unknown channel 'lactat'"):
        extended(tmp_path, 'codes.L = { LAC = "lactat" }')
