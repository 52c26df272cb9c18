from contextlib import suppress

import pytest

from stream_ee.clinical.channel import Refusal
from stream_ee.clinical.codes import Codes, _shipped
from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import Named, Profile, load_profile, shipped_table
from stream_ee.events.observation import Code, Observation, What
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


def test_every_shipped_row_refers_to_what_exists():
    origins = dict(HUMAN.all_origins)
    for system, table in _shipped()["codes"].items():
        for code in table:
            meaning = CODES.meaning(system, code)
            assert meaning.origin in (None, *origins), code
            assert not meaning.unit or HUMAN.channels[meaning.channel].knows(meaning.unit), code
    assert all(origin.channels <= HUMAN.channels.keys() for origin in origins.values())
    assert shipped_table("drugs").keys() <= HUMAN.channels.keys()
    for name, answers in shipped_table("answers").items():
        assert answers.keys() <= HUMAN.channels[name].words.keys()


def test_every_measured_channel_can_be_reached_by_a_loinc_code():
    reached = {
        found.name for code in _shipped()["codes"]["LOINC"] if (found := channel_of("LN", code))
    }
    assert {name for name, each in HUMAN.channels.items() if not each.treatment} <= reached


def test_every_snomed_code_has_its_check_digit():
    """Verhoeff's scheme: the permuted digits multiply to 0 in the dihedral group of order 10."""
    rows = [terms for _, terms in HUMAN.all_origins]
    rows += [terms for answers in HUMAN.all_answers.values() for _, terms in answers]
    # The codes of IEEE 11073 among them are shorter.
    codes = [code for row in rows for code in row.codes if code.isdigit() and len(code) > 6]
    for code in (*_shipped()["codes"]["SNOMED"], *codes):
        product = 0
        for place, digit in enumerate(map(int, reversed(code))):
            for _ in range(place):
                digit = int("1576283094"[digit])
            turn = product + digit if product < 5 else product - digit
            product = turn % 5 + 5 * ((product < 5) != (digit < 5))
        assert product == 0, code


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
        ("glucose", "MDC", "266866", 10, 180.16),
        ("creatinine", "MDIL", "0004-1273", 88.4, 1),
        ("hgb", "MDC", "264192", 90, 9),
        ("platelets", "MDC", "263860", 90, 90),
        ("noradrenaline", "MDC", "265619", 0.2, 0.2),
        ("weight", "MDC", "263904", 100, 45.3592),
        ("temp", "MDC", "266528", 310.15, 37),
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


def resolved(codes, value, unit="", answer=(), **origin):
    """The channel, rank and number, or the reason for refusing. A code is LOINC's or SNOMED's."""
    coded = tuple(Code("LN" if "-" in code else "SCT", code) for code in codes.split())
    try:
        found = Resolver(HUMAN).resolve(Observation(What(coded, **origin), "", value, unit, answer))
    except Refusal as refusal:
        return refusal.code
    return found[0][:3]


@pytest.mark.parametrize(
    ("codes", "value", "expected"),
    [
        ("39789-3", 8.1, ("potassium", 1, 8.1)),
        ("2519-7", 12.0, ("lactate", 1, 12)),
        ("8328-7", 39.5, ("temp", 0, 39.5)),
        ("8310-5 8332-9", 39.5, ("temp", 1, 39.5)),
        ("8889-8", 170.0, ("hr", 0, 170)),
        ("2746-6", 7.1, ("ph", 0, 7.1)),
        ("3151-8", 6.0, ("oxygen", 1, 1)),
        ("3151-8", 0.0, ("oxygen", 1, 0)),
        ("14749-6", 10.0, ("glucose", 1, 180.16)),
        ("14682-9", 88.4, ("creatinine", 1, 1)),
        ("67151-1", 14.0, ("troponin_t", 1, 0.014)),
        ("19224-5", 65.0, ("svo2", 1, 65)),
        ("2708-6 19224-5", 65.0, ("svo2", 0, 65)),
        ("2708-6 2711-0", 65.0, "other_site"),
        ("8310-5 39106-0", 31.0, "other_site"),
        ("8310-5 60955-2", 31.0, "other_site"),
        ("2160-0 2161-8", 12.0, "other_specimen"),
        ("2756-5", 6.5, "other_specimen"),
        ("2705-2", 36.0, "other_specimen"),
        ("11556-8", 36.0, "other_specimen"),
    ],
)
def test_a_code_brings_its_specimen_site_and_unit(codes, value, expected):
    assert resolved(codes, value) == expected


@pytest.mark.parametrize(
    ("code", "value", "specimen", "expected"),
    [
        ("11556-8", 80.0, "ART.", ("pao2", 1, 80)),
        ("11556-8", 80.0, "122552005", ("pao2", 1, 80)),
        ("2703-7", 36.0, "BLDV", "other_specimen"),
        ("2703-7", 50.0, "Arterialised capillary blood", "other_specimen"),
        ("20564-1", 65.0, "Blood, mixed venous", ("svo2", 1, 65)),
        ("2744-1", 7.1, "Arterial cord blood", "other_specimen"),
        ("2160-0", 12.0, "122575003", "other_specimen"),
        ("2345-7", 40.0, "CSF", "other_specimen"),
        ("2823-3", 4.0, "plasma_blood", ("potassium", 1, 4)),
    ],
)
def test_a_specimen_decides_the_channel(code, value, specimen, expected):
    assert resolved(code, value, specimen=(specimen,)) == expected


@pytest.mark.parametrize(
    ("code", "site", "expected"),
    [
        ("8310-5", "Temporal artery", ("temp", 0, 37)),
        ("8310-5", "Urinary bladder", ("temp", 1, 37)),
        ("8310-5", "Hand-held thermometer", ("temp", 1, 37)),
        ("8310-5", "Skin of foot", "other_site"),
        ("8480-6", "Pulmonary artery", ("pap_systolic", 1, 37)),
        ("8480-6", "Non-invasive", ("sbp", 0, 37)),
        ("76534-7", "Brachial artery", ("sbp", 0, 37)),
        ("8867-4", "MDC_DEV_ANALY_CARD_OUTPUT_VMD", ("hr", 0, 37)),
        ("8867-4", "1.6.3", ("hr", 0, 37)),
        ("8867-4", "1.7.4", ("hr", 1, 37)),
    ],
)
def test_a_site_or_a_device_decides_the_rank(code, site, expected):
    assert resolved(code, 37.0, site=(site,)) == expected


@pytest.mark.parametrize(
    ("code", "answers", "expected"),
    [
        ("67775-7", ["LA9340-6", "Mentally alert"], 0),
        ("1104441000000107", ["130987000", "Alert but confused"], 1),
        ("67775-7", ["300202002", "Responds to voice"], 2),
        ("67775-7", ["LA17107-6", "Responds to pain"], 3),
        ("67775-7", ["422768004", "No response to pain"], 4),
        ("107117-4", ["722742002", "RA", "None (room air)", "Not on oxygen"], 0),
        ("107117-4", ["371825009", "Non-rebreather", "Air entrainment mask", "High Flow NC"], 1),
        ("20124-4", ["CPAP/PSV", "SIMV", "Invasive ventilation"], 1),
        ("20124-4", ["Non-invasive ventilation", "NIV-ST", "Standby"], 0),
        ("108241001", ["CVVHDF", "373066001"], 1),
    ],
)
def test_an_answer_is_read_by_its_code_or_its_words(code, answers, expected):
    for answer in answers:
        assert resolved(code, None, answer=(answer,))[2] == expected, answer


@pytest.mark.parametrize(
    ("code", "answer"), [("67775-7", "Not alert"), ("20124-4", "BIPAP"), ("107117-4", "Mask off")]
)
def test_a_doubtful_answer_is_refused(code, answer):
    assert resolved(code, None, answer=(answer,)) == "not_a_number"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("NORepinephrine 8 mg in NS 250 mL", "IV"), "noradrenaline"),
        (("EPINEPHrine in dextrose 5%", "IV"), "adrenaline"),
        (("Lidocaine 1%/Epinephrine 1:100000", "SC"), None),
        (("Epinephrine", "IH"), None),
        (("Phenylephrine 0.5% nasal spray",), None),
        (("Giapreza",), "angiotensin"),
        (("Piperacillin-Tazobactam in sodium chloride", "IV"), "antibiotic"),
        (("Erythromycin 0.5% Ophth Oint", "OU"), None),
        (("Lactated Ringer's", "IV"), "fluids"),
        (("Sodium Chloride 0.9% Flush", "IV"), None),
        (("Heparin 25,000 units in D5W", "IV"), None),
    ],
)
def test_a_drug_is_known_by_its_name_and_route(texts, expected):
    found = None
    with suppress(Refusal):
        found = Resolver(HUMAN).channel(What((), drug=texts)).name
    assert found == expected


def test_a_drug_is_known_by_its_code_or_its_groups():
    assert channel_of("RXNORM", "7512") == Named("noradrenaline")
    assert channel_of("ATC", "J01DH02") == Named("antibiotic")
    assert channel_of("ATC", "J02AC01") is None  # fluconazole
