from stream_ee.cli.options import read_options
from stream_ee.cli.understood import show_understood
from tests.formats.files import HUMAN, save


def test_check_shows_the_columns_each_subject_and_what_was_dropped(tmp_path, capsys):
    text = (
        "Pig,time,Temp (°F),Bag,lactat,marker\n07,-20,98.6,10,2,\n07,0,104,50,3,LPS\n07,20,0,90,,\n"
    )
    mapping = save(tmp_path / "m.toml", 'columns.Bag = { channel = "urine", cumulative = true }')
    assert show_understood(
        [save(tmp_path / "a.csv", text)], HUMAN, read_options("min", None, mapping)
    )
    shown = " ".join(capsys.readouterr().out.split())
    for words in (
        "Temp (°F) → temp in °F",
        "Bag → urine, taken to be in mL, a running total",
        "07: 3 readings from 1999-12-31T23:40:00Z over 40 min",
        "temp 2 × 37.0 to 40.0 °C",
        "90 in all",
        "marker at 2000-01-01T00:00:00Z: LPS",
        "Did you mean lactate?",
        "line 4: temp 0 is not plausible",
    ):
        assert words in shown


def test_check_goes_on_past_a_file_that_it_cannot_read(tmp_path, capsys):
    save(tmp_path / "a.csv", "when,hr\n1,80\n")
    save(tmp_path / "b.csv", "time,hr\n1:00,80\n")
    assert not show_understood([tmp_path], HUMAN, read_options())
    shown = capsys.readouterr().out
    assert "b: 1 reading" in shown
    assert "has no time column" in shown


def test_check_sets_outcomes_beside_the_recordings(tmp_path, capsys):
    recording = save(tmp_path / "a.csv", "subject,time,hr\n07,1:00,80\n08,1:00,80\n")
    labels = save(tmp_path / "b.csv", "subject,condition,onset\n7,aki,\n08,sepsis,0:30\n")
    assert show_understood([labels, recording], HUMAN, read_options())
    shown = capsys.readouterr().out
    assert "7: no aki (no recording has this subject)" in shown
    assert "08: sepsis at 2000-01-01T00:30:00Z" in shown
    assert "07: unlabelled" in shown


def test_check_counts_what_was_left_out_even_with_no_warning(tmp_path, capsys):
    path = save(tmp_path / "a.csv", "time,MAP,NIMAP\n1:00,70,\n")
    show_understood([tmp_path], HUMAN, read_options())
    assert "Nothing was left out" in capsys.readouterr().out
    save(path, "time,MAP,NIMAP\n1:00,70,90\n")
    show_understood([tmp_path], HUMAN, read_options())
    shown = capsys.readouterr().out
    assert "1 of 2 values were used, and 1 left out.\n  1  gave way to another source" in shown
    assert "Nothing was left out" not in shown


def test_check_names_a_file_that_it_passed_over(tmp_path, capsys):
    save(tmp_path / "a.csv", "time,hr\n1:00,70\n")
    other = save(tmp_path / "labs.sav", "?")
    show_understood([tmp_path], HUMAN, read_options())
    shown = capsys.readouterr().out
    assert f"so not counted: {other}" in shown
    assert "Nothing was left out" not in shown
