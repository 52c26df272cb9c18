"""What one reading costs the engine: late, in a burst, or beside a monitor that never pauses."""

import time
import tracemalloc
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.monitors import monitored
from benchmarks.wards import HUMAN, readings
from stream_ee.clinical.time import DAY, MINUTE, SECOND
from stream_ee.engine.chart import Chart
from stream_ee.engine.engine import Engine, Timing
from stream_ee.engine.rule_state import RuleState
from stream_ee.engine.subject import Subject
from stream_ee.events.inputs import Admission, Discharge, Entry, Event, Marker, Reading, Tick
from stream_ee.models.pipeline import load_pipeline

END = 20_000 * DAY
PIPELINE = load_pipeline(HUMAN)


def measure(data: Path) -> Iterator[Figure]:
    yield from _late(data, weeks=1)
    yield from _late(data, weeks=10)
    yield from _a_fast_monitor(data)
    yield _a_note(days=7)
    yield _a_note(days=70)
    yield _left_by_the_discharged(data)


def _holding(history: Iterable[Reading]) -> Engine:
    engine = Engine(PIPELINE, Timing())
    engine.load([Subject(Chart("s0", HUMAN, history), RuleState())])
    return engine


def _seconds(engine: Engine, events: Iterable[Event]) -> float:
    entries = [Entry(END, event) for event in events]
    start = time.process_time()
    engine.fold(entries)
    return time.process_time() - start


def _late(data: Path, weeks: int) -> Iterator[Figure]:
    """The late readings are spread over the stay's last week."""
    stay = list(readings(data, 1, weeks * 7 * 24 * 60, END, MINUTE))
    late = [each.model_copy(update={"time": each.time + SECOND}) for each in stay[-9580::200]]
    rebuilds, singles, bursts = [], [], []
    for _ in range(5 if weeks == 1 else 1):
        start = time.process_time()
        _holding(stay)
        rebuilds.append(time.process_time() - start)
        then = stay[-1].model_copy(update={"time": END + 60 * MINUTE})
        singles.append(_seconds(_holding(stay), [late[0], then]))
        bursts.append(_seconds(_holding(stay), [*late, then]))
    rebuild, single, burst = (min(each) * 1000 for each in (rebuilds, singles, bursts))
    length, longer = ("a week", "") if weeks == 1 else (f"{weeks} weeks", f", in {weeks} weeks")
    detail = f"{length} at one reading a minute rebuilds in {rebuild:.0f} ms"
    yield Figure(
        f"a late reading, beside its subject's rebuild{longer}",
        single / rebuild,
        1,
        at_most=True,
        detail=f"{single:.1f} ms with the next reading; {detail}",
    )
    yield Figure(
        f"a burst of {len(late)} late readings, beside one rebuild{longer}",
        burst / rebuild,
        1,
        at_most=True,
        detail=f"{burst:.1f} ms with the next reading",
    )


def _a_fast_monitor(data: Path) -> Iterator[Figure]:
    """Each batch is one second on a ward: 200 ordinary readings, with or without the monitor's."""
    monitor = readings(data, 1, 7 * 86_400 + 30, END, SECOND)
    history = (next(monitor) for _ in range(7 * 86_400))
    engines = Engine(PIPELINE, Timing()), _holding(history)
    others = [each for each in readings(data, 201, 30, END) if each.subject != "s0"]
    spent = [0.0, 0.0]
    for second, reading in enumerate(monitor):
        batch = others[second * 200 : (second + 1) * 200]
        # Whichever goes second finds the processor's caches warm, so they take turns.
        for which in (second % 2, 1 - second % 2):
            spent[which] += _seconds(engines[which], [reading, *batch] if which else batch)
    without, beside = spent
    yield Figure(
        "200 readings a second beside a monitor that has sent every second for a week",
        beside / without,
        1.1,
        at_most=True,
        detail=f"{beside / 30 * 1000:.1f} ms with it, {without / 30 * 1000:.1f} ms without",
    )


def _a_note(days: int) -> Figure:
    engine = Engine(PIPELINE, Timing())
    engine.load([monitored("s0", days, END)])
    notes = (
        Marker(subject="s0", time=END, label="fluids"),
        Admission(subject="s0", time=END, bed="2", update=True),
    )
    slower = max(_seconds(engine, [note]) for note in notes)
    work = f"a marker or a bed move, after a reading every second for {days} days"
    detail = "the slower of the two, through the engine, on made-up readings"
    return Figure(work, slower * 1000, 50, "ms", True, detail)


def _left_by_the_discharged(data: Path) -> Figure:
    events: list[Event] = [*readings(data, 500, 20, END)]
    events += [Discharge(subject=f"s{n}", time=END) for n in range(500)]
    engine = Engine(PIPELINE, Timing())
    _seconds(Engine(PIPELINE, Timing()), events)
    tracemalloc.start()
    _seconds(engine, events)
    engine.fold([Entry(END + MINUTE, Tick())])
    left, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    detail = f"{left / 1000:.0f} kB still allocated after 500 stays"
    return Figure("memory held for a discharged subject", left / 500_000, 1, "kB", True, detail)
