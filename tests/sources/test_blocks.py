"""A file that is read in blocks, and held packed, gives what it gives when it is read at once."""

from datetime import timedelta

import pytest

from stream_ee.clinical.time import MINUTE, iso, to_datetime
from stream_ee.events.inputs import Reading, Void
from stream_ee.sources import blocks, contents, packed
from tests.sources.test_follow import TEN, Bench, reading

ROWS = 300
START = TEN - ROWS * MINUTE
BAG = {"bag": {"channel": "urine", "cumulative": True}}


def table(header, cells, time=lambda n: iso(START + n * MINUTE)):
    """`cells` gives the lines of the nth minute, without their time."""
    lines = (f"{time(n)},{each}\n" for n in range(ROWS) for each in cells(n).split("|"))
    return f"time,{header}\n{''.join(lines)}"


def month_first(n):
    return f"{to_datetime(TEN) - timedelta(minutes=10 * (ROWS - n)):%m/%d/%Y %H:%M}"


def sorted_by_subject(text):
    header, *lines = text.splitlines(keepends=True)
    return header + "".join(sorted(lines, key=lambda line: line.split(",")[1]))


WIDE = table("hr,lactate", lambda n: f"{60 + n % 50},{'>15' if n % 70 == 0 else ''}")
LONG = table("pig,channel,value", lambda n: f"b,hr,{60 + n % 9}|a,hr,80|a,map,{70 + n % 7}")
SEPARABLE = {
    "wide": "Monitor 4\n" + WIDE,
    "long": LONG,
    "one subject after another": sorted_by_subject(LONG),
    "two sources at each time": table("channel,value", lambda n: "NIMAP,60|map,75|hr,80"),
    "refused cells": table("hr,colour", lambda n: f"{9000 if n % 90 == 80 else 80},red"),
    "only late dates show their order": table("hr", lambda n: "80", month_first),
    "details": table(
        "pig,hr,bed,age,marker",
        lambda n: f"a,80,B{n // 120},{60 if n == 200 else ''},{'LPS' if n % 99 == 0 else ''}",
    ),
}
INSEPARABLE = {
    "a running total": table("hr,bag", lambda n: f"80,{n * 2}"),
    "a late correction": WIDE + f"{iso(START)},99,\n",
    "an amount that never falls": table("hr,urine", lambda n: f"80,{'' if n % 35 else n}"),
    "an age that changes": table("pig,hr,age", lambda n: f"a,80,{ {0: 60, 290: 70}.get(n, '') }"),
    "a column in two units": table("hr,creatinine", lambda n: f"80,{1.1 if n < 100 else 88}"),
    "a quote that is left open": WIDE + '"\n',
}


@pytest.fixture
def in_blocks(monkeypatch):
    """Call it to make blocks and packs small. Its list gains each file that is read at once."""

    def begin():
        monkeypatch.setattr(blocks, "BLOCK", 1000)
        monkeypatch.setattr(packed, "ROWS_AT_ONCE", 128)
        at_once, open_files = [], contents.open_files
        monkeypatch.setattr(
            contents, "open_files", lambda *given: at_once.append(given[3]) or open_files(*given)
        )
        return at_once

    return begin


@pytest.mark.parametrize("name", SEPARABLE | INSEPARABLE)
def test_blocks_give_the_same_events_and_problems(tmp_path, in_blocks, name):
    def first_reading():
        bench = Bench(tmp_path, columns=BAG)
        return bench.saves((SEPARABLE | INSEPARABLE)[name]), bench.waits()

    expected, at_once = first_reading(), in_blocks()
    assert first_reading() == expected
    assert bool(at_once) == (name in INSEPARABLE)


def test_edits_and_deletions_are_found_among_packed_values(tmp_path, in_blocks):
    in_blocks()
    bench, lines = Bench(tmp_path), WIDE.splitlines(keepends=True)
    assert sum(isinstance(each, Reading) for each in bench.saves(WIDE)[0]) == ROWS
    assert bench.saves(WIDE) == ([], [])

    edited, deleted = START + 20 * MINUTE, START + 150 * MINUTE
    text = WIDE.replace(lines[21], f"{iso(edited)},55,\n").replace(lines[151], "")
    assert bench.saves(text) == ([reading(edited, hr=55)], [])
    void = Void(
        subject="pig", first=deleted, last=deleted, channel="hr", reason="removed from pig.csv"
    )
    assert bench.waits() == ([void], [])

    events, _ = bench.saves(WIDE)
    assert events == [reading(edited, hr=80), reading(deleted, hr=60)]
    assert all(map(bench.follower.changes.is_edit, events))

    bench.saves(lines[0] + "".join(lines[200:]))
    events, (problem,) = bench.waits()
    assert events == []
    assert "values are kept" in problem
