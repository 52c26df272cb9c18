import pytest

from stream_ee.clinical.errors import InputError
from stream_ee.formats.read import read_recordings
from tests.formats.files import HUMAN, read, save, series


def values(folder, text, **mapping):
    (one,), _ = read(folder, text, **mapping)
    return [reading.values for reading in one.readings(HUMAN)]


@pytest.mark.parametrize("heading", ["fluid", "Specimen", "sample type", "Sample", "Probe"])
@pytest.mark.parametrize("long", [True, False])
def test_urine_never_reaches_a_channel_of_blood(tmp_path, heading, long):
    columns, name = ("channel,value", "pH,") if long else ("pH", "")
    text = f"time,{heading},{columns}\n1:00,Blood,{name}7.41\n2:00,Urine,{name}6.5\n"
    assert values(tmp_path, text, columns={"Probe": "specimen"}) == [{"ph": 7.41}]


def test_a_venous_gas_gives_a_ph_but_no_oxygen_pressure(tmp_path):
    text = "time,specimen,pO2,pH,hr\n1:00,ART.,210,7.4,80\n2:00,VEN.,36,7.3,90\n"
    assert values(tmp_path, text) == [{"hr": 80, "ph": 7.4, "pao2": 210}, {"hr": 90, "ph": 7.3}]


@pytest.mark.parametrize("heading", ["specimen", "site"])
def test_a_rows_specimen_says_nothing_of_its_vital_signs(tmp_path, heading):
    text = f"time,{heading},pO2,O2 saturation,SpO2,MAP\n1:00,central venous,36,65,84,70\n"
    assert values(tmp_path, text) == [{"svo2": 65, "spo2": 84, "map": 70}]


def test_an_unknown_specimen_loses_only_the_tests_of_blood(tmp_path):
    assert values(tmp_path, "time,specimen,lactate,hr\n1:00,Zorb,9,80\n") == [{"hr": 80}]


def test_a_column_of_infusions_is_not_taken_for_specimens(tmp_path):
    (one,), (problem,) = read(tmp_path, "time,Fluid,lactate\n1:00,Ringer,3\n")
    assert series(one, "lactate") == [3]
    assert "unknown channel 'Fluid'" in problem


@pytest.mark.parametrize(
    ("heading", "number", "expected"),
    [
        ("pO2 (venous)", 40, {}),
        ("Venous pO2 (mmHg)", 40, {}),
        ("Urine creatinine", 20, {}),
        ("Creatinine (urine)", 20, {}),
        ("creatinine_urine", 20, {}),
        ("Creatinine (urine) (mg/dL)", 20, {}),
        ("Urine weight", 50, {}),
        ("Arterial lactate clearance", 20, {}),
        ("Skin temp", 31, {}),
        ("pH (venous)", 7.3, {"ph": 7.3}),
        ("Arterial pO2 (kPa)", 10, {"pao2": 75.0062}),
        ("Temp (rectal) (°F)", 104, {"temp": 40}),
        ("SaO2 (mixed venous)", 65, {"svo2": 65}),
    ],
)
def test_a_heading_may_name_the_origin(tmp_path, heading, number, expected):
    mapped = {"Creatinine": {"channel": "creatinine", "unit": "mg/dL"}}
    found = values(tmp_path, f"time,hr,{heading}\n1:00,80,{number}\n", columns=mapped)
    assert found == [{"hr": 80, **expected}]


def test_the_arterial_ph_stands_beside_a_venous_one(tmp_path):
    assert values(tmp_path, "time,pH (arterial),pH (venous)\n1:00,7.4,7.1\n") == [{"ph": 7.4}]


def test_the_site_of_one_channel_says_nothing_of_the_others(tmp_path):
    text = "time,temp,Temp site,lactate\n1:00,31,skin,2\n2:00,39,urinary bladder,3\n"
    assert values(tmp_path, text) == [{"lactate": 2}, {"temp": 39, "lactate": 3}]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("channel", "rivals", "stands"),
    [("hr", ["80", "185"], 185), ("temp", ["24.1", "37.2"], 37.2), ("resp", ["0", "14"], 14)],
)
def test_the_order_of_two_sensors_makes_no_difference(tmp_path, channel, rivals, stands, step):
    one, other = rivals[::step]
    wide = f"time,map,{channel},{channel}\n1:00,,{one},{other}\n"
    long = f"time,device,channel,value\n1:00,A,{channel},{one}\n1:00,B,{channel},{other}\n"
    for text in wide, long.replace("time,", "subject,time,").replace("1:00", "a,1:00"):
        assert values(tmp_path, text) == [{channel: stands}]


def test_a_cuff_stands_only_if_the_line_is_open_to_the_air(tmp_path):
    text = "time,MAP,NIMAP\n1:00,12,80\n2:00,50,80\n"
    assert values(tmp_path, text) == [{"map": 80}, {"map": 50}]


@pytest.mark.parametrize(
    ("available", "stands"), [(["", "", ""], 170), (["2:00", "3:00", "2:00"], 170),
                              (["2:00", "3:00", "4:00"], 80)]
)  # fmt: skip
def test_a_value_that_has_been_there_is_a_repeat_unless_it_is_newer(tmp_path, available, stands):
    header = "subject,time,hr,available\n"
    rows = [f"a,1:00,{hr},{at}\n" for hr, at in zip([80, 170, 80], available, strict=True)]
    assert values(tmp_path, header + "".join(rows)) == [{"hr": stands}]
    files = [save(tmp_path / f"{n}.csv", header + row) for n, row in enumerate(rows)]
    assert series(read_recordings(files, HUMAN)[0], "hr") == [stands]


@pytest.mark.parametrize(
    "text",
    [
        "time,hr\n1:00,80\n1:00,140\n2:00,82\n2:00,138\n",
        "time,hr,temp\n1:00,80,37\n2:00,82,37\n3:00,81,37\n1:00,140,37\n2:00,138,37\n3:00,139,37\n",
        "time,device,hr\n1:00,A,80\n1:00,B,140\n2:00,A,82\n2:00,B,138\n",
        "time,temp\n1:00,36.6\n1:00,39.9\n2:00,36.7\n2:00,39.8\n",
        "time,hr\n1:00,80\n1:00,120\n1:01,82\n1:01,121\n",
        "time,hr,sex\n1:00,80,F\n2:00,82,M\n",
    ],
)
def test_rows_of_two_subjects_that_name_none_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="Add a subject column"):
        read(tmp_path, text)


def test_a_monitors_samples_within_one_minute_are_one_subjects(tmp_path):
    rows = "".join(f"1:0{minute},{hr}\n" for minute in range(5) for hr in (80, 83, 81))
    (one,), (problem,) = read(tmp_path, "time,hr\n" + rows)
    assert series(one, "hr") == [81] * 5
    assert "If these are two subjects" in problem


@pytest.mark.parametrize(
    ("heading", "texts"),
    [
        ("source", ["urinary", "skin", "wound", "lung"]),
        ("source", ["urinary"]),
        ("site", ["Royal Hand Hospital", "North", "Joint Base"]),
        ("Fluid", ["Ringer", "plasma", "fluid bolus"]),
        ("Fluid", ["Ringer", "Blood"]),
    ],
)
def test_an_infection_a_hospital_or_an_infusion_is_no_origin(tmp_path, heading, texts):
    rows = "".join(f"{n}:00,{text},80,39,4\n" for n, text in enumerate(texts))
    found = values(tmp_path, f"time,{heading},hr,temp,lactate\n{rows}")
    assert found == [{"hr": 80, "temp": 39, "lactate": 4}] * len(texts)


def test_a_mapping_settles_a_vague_heading(tmp_path):
    text = "time,site,hr,pH\n1:00,urine,80,6.6\n"
    assert values(tmp_path, text, columns={"site": "site"}) == [{"hr": 80}]


@pytest.mark.parametrize("heading", ["spec_type_desc", "Specimen name", "Source"])
def test_a_column_of_specimens_is_known_by_its_cells(tmp_path, heading):
    text = f"time,channel,value,{heading}\n1:00,pH,7.4,BLOOD\n2:00,pH,6.6,URINE\n"
    assert values(tmp_path, text) == [{"ph": 7.4}]


def test_an_origin_in_a_row_of_its_own_holds_for_its_subject_and_time(tmp_path):
    rows = "a,pO2,36 a,Specimen,VEN. a,SpO2,95 a,temp,39 b,pO2,55 b,temp,31 b,Temp_site,skin"
    text = "time,subject,channel,value\n" + "".join(f"1:00,{row}\n" for row in rows.split())
    result = read(tmp_path, text)
    found = [next(each.readings(HUMAN)).values for each in result.recordings]
    assert found == [{"spo2": 95, "temp": 39}, {"pao2": 55}]
    assert result.account.left_out == {"of another specimen: pao2": 1, "from another site: temp": 1}


def test_breathing_may_vary_within_a_minute_whose_seconds_were_dropped(tmp_path):
    rows = "".join(f"1:0{minute},{resp}\n" for minute in range(5) for resp in (12, 16, 14))
    assert values(tmp_path, "time,resp\n" + rows) == [{"resp": 14}] * 5


def test_one_volume_under_two_equal_headings_is_refused(tmp_path):
    with pytest.raises(InputError, match="'urine' repeats another column"):
        read(tmp_path, "time,urine,urine,hr,map\n1:00,50,50,80,70\n")


def test_the_replaced_values_of_all_channels_share_one_warning(tmp_path):
    _, (problem,) = read(tmp_path, "subject,time,hr,map\na,1:00,80,70\na,1:00,85,75\n")
    assert "hr 85 replaces 80, given for the same time. So it is with map. (1 more" in problem


@pytest.mark.parametrize("heading", ["label", "Test name", "LOINC"])
def test_a_laboratory_s_export_names_its_tests_in_words_or_in_codes(tmp_path, heading):
    rows = [
        '1:00,"Potassium, Whole Blood",7.9,mEq/L',
        "2:00,2823-3,GREATER THAN 10,mEq/L",
        "3:00,2161-8,120,mg/dL",
        "4:00,14682-9,88.4,",
        "5:00,Arterial BP [Systolic],95,mmHg",
        "6:00,14682-9,1,mg/dL",
        "7:00,Alanine Aminotransferase (ALT),40,IU/L",
    ]
    found = values(tmp_path, "\n".join([f"time,{heading},value,valueuom", *rows]))
    creatinine = {"creatinine": pytest.approx(1, 0.01)}
    assert found[:2] == [{"potassium": 7.9}, {"potassium": 10}]
    assert found[2:] == [creatinine, {"sbp": 95}, creatinine, {"alt": 40}]


def test_hundreds_of_unknown_tests_do_not_hide_a_result_that_is_refused(tmp_path):
    rows = [f"1:00,Test {chr(97 + n % 26) * (n // 26 + 2)},1" for n in range(300)]
    _, problems = read(tmp_path, "\n".join(["time,channel,value", *rows, "2:00,K,4", "3:00,K,99"]))
    assert len(problems) < 20
    assert any("potassium" in each for each in problems)
