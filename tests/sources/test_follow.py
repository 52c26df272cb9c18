import asyncio
import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE, SECOND, iso
from stream_ee.events.inputs import Admission, Marker, Reading, Void
from stream_ee.formats.read import read_file
from stream_ee.sources import contents, follow
from stream_ee.sources.changes import SETTLED
from stream_ee.sources.file import FileSource
from stream_ee.sources.follow import SMALL, FileFollower
from tests.formats.files import HUMAN, at, options, save

TEN, ELEVEN = at("2026-03-13T10:00Z"), at("2026-03-13T11:00Z")
TWO_ROWS = "time,hr,map\n2026-03-13 10:00,80,70\n2026-03-13 11:00,90,65\n"


class Bench:
    """An analyser's file, and a clock that the test moves."""

    def __init__(self, folder, name="pig.csv", **mapping):
        self.path, self.now = folder / name, ELEVEN + HOUR
        self.options = options(**mapping)
        self.follower = FileFollower(self.path, HUMAN, self.options, lambda: self.now)

    def polls(self):
        events, problems = self.follower.poll()
        return list(events), problems

    def saves(self, content):
        """As editors do: a new file, renamed over the old one."""
        self.now += SECOND
        draft = save(self.path.with_name("draft"), content)
        os.utime(draft, (self.now / SECOND,) * 2)
        draft.replace(self.path)
        return self.polls()

    def appends(self, text):
        with self.path.open("a") as file:
            file.write(text)
        return self.waits(SECOND)

    def waits(self, time=SETTLED):
        self.now += time
        return self.polls()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def reading(time, **values):
    return Reading(subject="pig", time=time, values=values)


def test_rows_come_once_at_their_own_times(bench):
    assert bench.saves("time,hr,marker\n")[0] == []
    assert bench.saves("time,hr,marker\n2026-03-13 10:00,80,LPS\n")[0] == [
        Admission(subject="pig", time=TEN),
        Marker(subject="pig", time=TEN, label="LPS"),
        reading(TEN, hr=80),
    ]
    with bench.path.open("a") as file:
        file.write("2026-03-13 11:00,90,\n")
    assert bench.waits(0) == ([reading(ELEVEN, hr=90)], [])
    assert bench.waits() == ([], [])


def test_a_half_written_line_waits_however_long_it_takes(bench):
    bench.saves(TWO_ROWS)
    assert bench.saves(TWO_ROWS + "2026-03-13 12:00,100,12") == ([], [])
    events, (problem,) = bench.waits(HOUR)
    assert events == []
    assert "half written" in problem
    assert bench.saves(TWO_ROWS + "2026-03-13 12:00,100,120\n")[0] == [
        reading(ELEVEN + HOUR, hr=100, map=120)
    ]


def test_an_edited_cell_is_a_correction_also_when_changed_back(bench):
    assert not any(map(bench.follower.changes.is_edit, bench.saves(TWO_ROWS)[0]))
    for value in 85, 80:
        (event,), _ = bench.saves(TWO_ROWS.replace(",80,", f",{value},"))
        assert event == reading(TEN, hr=value)
        assert bench.follower.changes.is_edit(event)


def test_a_cleared_cell_is_voided_once_the_file_has_settled(bench):
    bench.saves(TWO_ROWS)
    assert bench.saves(TWO_ROWS.replace(",65", ",")) == ([], [])
    assert bench.waits()[0] == [
        Void(subject="pig", first=ELEVEN, last=ELEVEN, channel="map", reason="removed from pig.csv")
    ]
    (back,), _ = bench.saves(TWO_ROWS)
    assert back == reading(ELEVEN, map=65)
    assert bench.follower.changes.is_edit(back)


def test_a_save_that_is_caught_half_way_changes_nothing(bench):
    bench.saves(TWO_ROWS)
    bench.path.unlink()
    assert bench.waits(SECOND) == ([], [])
    for content in "", TWO_ROWS[:35], TWO_ROWS:
        assert bench.saves(content) == ([], [])
    assert bench.waits() == ([], [])


@pytest.mark.parametrize("rest", ["", "2026-03-13 11:00,90,65\n"])
def test_a_file_that_starts_afresh_or_drops_old_rows_withdraws_nothing(bench, rest):
    bench.saves(TWO_ROWS)
    bench.saves("time,hr,map\n" + rest)
    events, (problem,) = bench.waits()
    assert events == []
    assert "values are kept" in problem


def test_a_problem_is_reported_once_and_a_missing_file_is_waited_for(bench):
    assert bench.waits(0) == ([], [])
    assert "No such file" in bench.waits()[1][0]
    assert bench.waits() == ([], [])
    assert len(bench.saves(TWO_ROWS.replace("70", "701"))[1]) == 1
    assert bench.saves(TWO_ROWS.replace("70", "701").replace("65", "651"))[1] == []


def test_a_time_from_a_wrong_clock_does_not_become_right_later(bench):
    text = "time,hr\n2026-03-13 13:00,80\n"
    events, (problem,) = bench.saves(text)
    assert events == []
    assert "5 minutes ahead" in problem
    bench.waits(2 * HOUR)
    assert bench.saves(text + "\n")[0] == []


def test_times_of_day_fall_in_the_day_before_the_save_also_after_a_restart(tmp_path):
    text = "time,hr\n23:00,80\n"
    for content, last in (text, "2026-03-12T22:00Z"), (text + "09:00,90\n", "2026-03-13T08:00Z"):
        bench = Bench(tmp_path, times="clock", timezone="Europe/Berlin")
        events, _ = bench.saves(content)
        assert (events[1].time, events[-1].time) == (at("2026-03-12T22:00Z"), at(last))


def test_elapsed_times_need_a_start(tmp_path):
    text = "time (min),hr\n60,80\n"
    bench = Bench(tmp_path)
    assert bench.saves(text)[0] == []
    assert "start =" in bench.waits()[1][0]
    assert Bench(tmp_path, start="2026-03-13T10:00Z").saves(text)[0][1] == reading(ELEVEN, hr=80)


def test_a_workbook_can_be_followed(tmp_path):
    bench = Bench(tmp_path, "pig.xlsx")
    assert bench.saves(b"PK") == ([], [])
    assert bench.saves({"a": [["time", "hr"], ["2026-03-13 10:00", 80]]})[0][1] == reading(
        TEN, hr=80
    )


def test_an_animal_that_starts_after_midnight_is_on_that_day(tmp_path):
    bench = Bench(tmp_path, times="clock")
    bench.now = at("2026-03-13T23:00Z")
    text = "pig,time,hr\na,22:50,80\n"
    bench.saves(text)
    bench.waits(2 * HOUR)
    events, _ = bench.saves(text + "a,00:45,80\nb,00:45,80\n")
    assert [(e.subject, e.time) for e in events if isinstance(e, Reading)] == [
        (name, at("2026-03-14T00:45Z")) for name in "ab"
    ]


def test_a_time_of_day_a_little_ahead_moves_no_row_to_yesterday(tmp_path):
    events, (problem,) = Bench(tmp_path, times="clock").saves("time,hr\n11:00,80\n12:10,90\n")
    assert events[1:] == [reading(ELEVEN, hr=80)]
    assert "ahead" in problem


def test_a_file_that_starts_afresh_each_morning_is_of_that_morning(tmp_path):
    bench = Bench(tmp_path, times="clock")
    for day in range(3):
        events, _ = bench.saves(f"time,hr\n10:00,8{day}\n")
        assert events[-1] == reading(TEN + day * 24 * HOUR, hr=80 + day)
        bench.saves(f"time,hr\n10:00,8{day}\n11:00,90\n")
        bench.waits(24 * HOUR)


def row(minute, *cells):
    return ",".join(map(str, [iso(TEN + minute * MINUTE), *cells])) + "\n"


@pytest.mark.parametrize("order", [1, -1], ids=["newest last", "newest first"])
def test_a_file_that_keeps_its_last_rows_withdraws_nothing(bench, order):
    rows = [row(0, "creatinine", 0.9), row(0, "hr", 80), row(0, "map", 70)]
    rows += [row(n, name, 80 + n) for n in range(1, 4) for name in ("hr", "map")]
    events = []
    for last in range(4, len(rows) + 1):
        events += bench.saves("time,channel,value\n" + "".join(rows[last - 4 : last][::order]))[0]
        events += bench.waits()[0]
    assert sum(len(e.values) for e in events if isinstance(e, Reading)) == len(rows)
    assert not [event for event in events if isinstance(event, Void)]


def test_a_running_total_goes_on_when_its_earlier_rows_have_left(tmp_path):
    bench = Bench(tmp_path, columns={"bag": {"channel": "urine", "cumulative": True}})
    bench.saves("time,bag\n" + row(0, 100) + row(20, 150))
    assert bench.saves("time,bag\n" + row(20, 150) + row(40, 155))[0] == [
        reading(TEN + 40 * MINUTE, urine=5)
    ]
    assert bench.saves("time,bag\n" + row(60, 162))[0] == [reading(ELEVEN, urine=7)]


@pytest.mark.parametrize("heading", ["mpa", "map (mmHX)"])
def test_a_mistyped_heading_withdraws_nothing(bench, heading):
    bench.saves(TWO_ROWS)
    bench.saves(TWO_ROWS.replace("map", heading))
    events, (problem,) = bench.waits()
    assert events == []
    assert "'map' is gone or cannot be read" in problem
    assert bench.saves(TWO_ROWS)[0] + bench.waits()[0] == []


def test_rows_deleted_from_a_busy_file_are_voided_together(bench):
    bench.saves("time,hr\n" + "".join(row(n, 80 + n) for n in range(5)))
    bench.saves("time,hr\n" + row(0, 80) + row(4, 84))
    polls = [bench.appends(row(n, 90))[0] for n in range(5, 10)]
    voids = [[e.first for e in events if isinstance(e, Void)] for events in polls]
    assert list(filter(None, voids)) == [[TEN + n * MINUTE for n in (1, 2, 3)]]


@pytest.mark.parametrize("rotate", ["rename", "remove", "copy and empty"])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_row_added_just_before_rotation_is_read(bench, rotate, at_once):
    bench.saves("time,hr\n" + row(0, 80))
    with bench.path.open("a") as file:
        file.write(row(1, 81))
    if rotate == "remove":
        bench.path.unlink()
    else:
        move = shutil.move if rotate == "rename" else shutil.copy
        move(bench.path, bench.path.with_name("pig.csv.1"))
    events = [] if at_once else bench.waits(SECOND)[0]
    bench.path.write_text("time,hr\n" + row(2, 82))
    events += bench.waits(SECOND)[0] + bench.waits()[0] + bench.waits()[0]
    assert events == [reading(TEN + n * MINUTE, hr=80 + n) for n in (1, 2)]


def test_inch_marks_in_a_title_are_only_text(bench):
    events, problems = bench.saves('Catheter 5" long\nTube, 3" wide\n' + TWO_ROWS)
    assert (events[1], problems) == (reading(TEN, hr=80, map=70), [])


def test_an_unexpected_error_is_a_fault_until_the_file_reads_again(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(contents, "open_files", lambda *_: 1 / 0)
        bench.saves(TWO_ROWS)
    assert bench.waits()[1] == [bench.follower.fault]
    assert len(bench.saves(TWO_ROWS)[0]) == 3
    assert bench.follower.fault is None


@pytest.mark.parametrize("typed", ["1:03", "13:03"])
def test_one_mistyped_time_of_day_costs_only_its_row(tmp_path, typed):
    times = [f"{hour % 24:02}:03" for hour in range(14, 35)]
    text = "time,hr\n" + "".join(f"{time},80\n" for time in times).replace("03:03", typed)
    events, (problem,) = Bench(tmp_path, times="clock").saves(text)
    assert len([event for event in events if isinstance(event, Reading)]) == len(times) - 1
    assert f"line 15: the time {typed} does not fit" in problem


def test_rows_come_live_through_the_hour_that_the_clocks_go_back(tmp_path):
    bench, first = Bench(tmp_path, timezone="Europe/Berlin"), at("2026-10-24T23:30Z")
    bench.saves("time,hr\n")
    for n, clock in enumerate(["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]):
        bench.now = first + n * 30 * MINUTE
        events, problems = bench.appends(f"2026-10-25 {clock},8{n}\n")
        assert (events[-1], problems) == (reading(first + n * 30 * MINUTE, hr=80 + n), [])


def test_a_limit_is_sent_as_one_and_a_number_corrects_it(bench):
    assert bench.saves("time,lactate\n" + row(0, ">15"))[0][1].bounds == {"lactate": ">"}
    assert bench.saves("time,lactate\n" + row(0, 15))[0] == [reading(TEN, lactate=15)]


def large_file():
    return "time,hr\n" + "".join(row(-n, 80) for n in range(SMALL // 20, 0, -1))


def test_a_row_added_to_a_large_file_is_read_without_the_rest(bench, monkeypatch):
    bench.saves(large_file())
    sizes, open_files = [], contents.open_files
    monkeypatch.setattr(
        contents, "open_files", lambda *given: sizes.append(len(given[3])) or open_files(*given)
    )
    assert bench.appends(row(0, 90)) == ([reading(TEN, hr=90)], [])
    assert bench.waits() == ([], [])
    assert 0 < sum(sizes) < 5000


def test_an_edit_far_above_an_added_row_is_still_found(bench):
    bench.saves(text := large_file())
    bench.path.write_text(text.replace(",80", ",85", 1) + row(0, 90))
    events = bench.waits(SECOND)[0] + bench.waits()[0]
    assert [event.values for event in events] == [{"hr": 90}, {"hr": 85}]


@settings(max_examples=6)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.sampled_from([-150, -3, 0, 1, 2]),
            st.sampled_from(["hr", "urine", "bag", "NIMAP", "map"]),
            st.sampled_from([60, 75, ">90", "x"]),
        ),
        min_size=3,
        max_size=6,
    )
)
def test_reading_only_the_added_rows_gives_what_the_whole_file_does(tmp_path_factory, added):
    columns = {"bag": {"channel": "urine", "cumulative": True}}
    bench = Bench(tmp_path_factory.mktemp("followed"), columns=columns)
    old = (row(n, "a", "bag" if n % 50 == 0 else "hr", 250 + n) for n in range(-200, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(follow, "SMALL", 5000)
        events = bench.saves("time,pig,channel,value\n" + "".join(old))[0]
        for pig, minute, *cells in added:
            events += bench.appends(row(minute, pig, *cells))[0]

    def chart(readings):
        return {
            (each.subject, each.time, name): (value, (each.bounds or {}).get(name))
            for each in readings
            for name, value in getattr(each, "values", {}).items()
        }

    whole = read_file(bench.path, HUMAN, bench.options).recordings
    assert chart(events) == chart(each for pig in whole for each in pig.readings(HUMAN))


class Journal(list):
    """An inbox that stops its source after the first batch."""

    def journal(self, subject):
        return list(self)

    def load_state(self, key):
        return None

    async def record(self, entries, refusals=()):
        self.extend(entries)
        raise EOFError


def test_a_restart_finds_edits_and_does_not_take_a_total_for_an_amount(tmp_path):
    path, journal, start = tmp_path / "pig.csv", Journal(), now() // HOUR * HOUR - 5 * HOUR
    chosen = options(columns={"bag": {"channel": "urine", "cumulative": True}})
    for rows in [(0, 80, 100), (1, 81, 150)], [(1, 85, 150), (2, 82, 160)]:
        lines = (f"{iso(start + hour * HOUR)},{hr},{bag}\n" for hour, hr, bag in rows)
        save(path, "time,hr,bag\n" + "".join(lines))
        before = len(journal)
        with pytest.raises(EOFError):
            asyncio.run(FileSource(path, HUMAN, chosen).run(journal))
    assert [(e.event.values, e.by, e.source) for e in journal[before + 1 :]] == [
        ({"hr": 82, "urine": 10}, None, "file"),
        ({"hr": 85}, "file pig.csv", "file"),
    ]
