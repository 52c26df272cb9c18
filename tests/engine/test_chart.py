from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import DAY, HOUR
from stream_ee.engine.chart import MOST_CORRECTIONS, MOST_VALUES_A_SECOND, Chart
from stream_ee.events.inputs import Admission, ChartEvent, Discharge, Marker, Reading, Void
from tests.engine.timelines import timelines

HUMAN = load_profile("human")


def reading(time, **values):
    return Reading(subject="ann", time=time, values=values)


def chart_of(*events):
    chart = Chart("ann", HUMAN)
    for event in events:
        chart.add(event)
        assert chart.spans == Chart("ann", HUMAN, _journal(chart)).spans
    return chart


def _journal(chart):
    return [*(reading(t, **{c: v}) for t, c, v in values(chart)), *chart._notes]


def values(chart):
    names = list(HUMAN.channels)
    return sorted((t, names[c], v) for t, c, v in zip(*chart.columns.get(), strict=True))


def times(chart):
    return [stay.measurements.times.tolist() for stay in chart.stays()]


def test_a_new_value_is_a_correction_and_the_old_one_is_then_a_duplicate():
    chart = chart_of(reading(0, hr=80, map=70), reading(0, hr=90))
    assert chart.add(reading(0, hr=80, map=70)) is None
    assert values(chart) == [(0, "hr", 90), (0, "map", 70)]


def test_a_person_can_put_back_a_value_that_was_corrected():
    chart = chart_of(reading(0, hr=80), reading(0, hr=90))
    chart.add(reading(0, hr=80), force=True)
    assert values(chart) == [(0, "hr", 80)]


def test_only_what_is_new_in_a_reading_is_returned_for_the_journal():
    assert chart_of(reading(0, hr=80)).add(reading(0, hr=80, map=70)).event == reading(0, map=70)


def test_a_voided_value_does_not_come_back_when_it_is_sent_again():
    void = Void(subject="ann", first=0, last=HOUR, channel="hr", reason="loose lead")
    sent = [reading(t * HOUR, hr=200, map=70) for t in range(3)]
    chart = chart_of(*sent, void, *sent)
    assert [(t, v) for t, c, v in values(chart) if c == "hr"] == [(2 * HOUR, 200)]
    assert len(values(chart)) == 4


def test_voiding_nothing_is_refused():
    with pytest.raises(InputError, match="no value to void"):
        chart_of(reading(0, hr=80), Void(subject="ann", first=1, last=9, reason="?"))


def test_a_gap_of_over_seven_days_opens_a_stay_and_a_late_reading_can_close_the_gap():
    chart = chart_of(reading(0, hr=80), reading(7 * DAY, hr=80), reading(14 * DAY + 1, hr=80))
    assert times(chart) == [[0, 7 * DAY], [14 * DAY + 1]]
    chart.add(reading(10 * DAY, hr=80))
    assert len(times(chart)) == 1


def test_age_outlasts_a_gap_but_not_a_discharge():
    chart = chart_of(
        Admission(subject="ann", time=0, age=9),
        reading(0, hr=80),
        reading(9 * DAY, hr=80),
        Discharge(subject="ann", time=9 * DAY),
        reading(10 * DAY, hr=80),
    )
    assert [stay.demographics.age for stay in chart.stays()] == [9, 9, None]


def test_an_admission_at_the_moment_of_a_discharge_belongs_to_the_next_stay():
    chart = chart_of(
        reading(0, hr=80),
        Discharge(subject="ann", time=HOUR),
        Admission(subject="ann", time=HOUR, bed="7"),
    )
    assert [(span.bed, span.discharged) for span in chart.spans] == [(None, True), ("7", False)]


@pytest.mark.parametrize("left", [HOUR, 9 * DAY])
def test_an_admission_that_arrives_before_that_discharge_waits_for_a_reading(left):
    chart = chart_of(
        reading(0, hr=80),
        Admission(subject="ann", time=left, bed="7"),
        Discharge(subject="ann", time=left),
    )
    assert [span.discharged for span in chart.spans] == [True]
    chart.add(reading(left + HOUR, hr=80))
    assert [(span.bed, span.discharged) for span in chart.spans] == [(None, True), ("7", False)]


def test_a_value_from_long_before_an_admission_is_not_of_that_stay():
    chart = chart_of(Admission(subject="ann", time=60 * DAY, bed="7"), reading(0, creatinine=2.5))
    assert (times(chart), chart.spans[-1].bed) == ([[0], []], "7")


def test_a_stay_of_one_reading_is_one_stay():
    chart = chart_of(
        Admission(subject="ann", time=0, age=50),
        reading(0, hr=80),
        Discharge(subject="ann", time=0),
    )
    assert [(span.demographics.age, span.discharged) for span in chart.spans] == [(50, True)]


@pytest.mark.parametrize(
    ("flood", "limit"),
    [
        (lambda n: reading(n, hr=80), MOST_VALUES_A_SECOND),
        (lambda n: reading(0, hr=50 + n), MOST_CORRECTIONS + 1),
    ],
)
def test_a_flood_is_refused_and_the_next_second_is_heard(flood, limit):
    chart = Chart("ann", HUMAN, map(flood, range(limit)))
    with pytest.raises(InputError):
        chart.add(flood(limit))
    assert chart.add(reading(1000, hr=80))


DAYS = st.integers(0, 30).map(lambda day: day * DAY)
EVENTS = st.one_of(
    st.builds(
        lambda time, channel: reading(time, **{channel: 80}), DAYS, st.sampled_from(["hr", "map"])
    ),
    DAYS.map(lambda time: Admission(subject="ann", time=time, age=time / DAY)),
    DAYS.map(lambda time: Discharge(subject="ann", time=time)),
    DAYS.map(lambda time: Marker(subject="ann", time=time, label="fluids")),
)


@given(st.lists(EVENTS, max_size=12), st.randoms())
def test_order_and_repeats_change_neither_the_values_nor_the_stays(events, random):
    ordered = chart_of(*events)
    shuffled = chart_of(*random.sample(events * 2, len(events) * 2))
    assert values(shuffled) == values(ordered)
    assert [*filter(None, times(shuffled))] == [*filter(None, times(ordered))]
    admitted, left = ({e.time for e in events if isinstance(e, k)} for k in (Admission, Discharge))
    assert shuffled.spans == ordered.spans or admitted & left
    assert sum(map(len, times(ordered))) == len(values(ordered))


def test_a_marker_can_be_removed_and_a_detail_cleared():
    marker = Marker(subject="ann", time=0, label="fluids")
    chart = chart_of(
        Admission(subject="ann", time=0, age=50, bed="7"),
        marker,
        marker.model_copy(update={"removed": True}),
        Admission(subject="ann", time=HOUR, cleared=("bed",), update=True),
    )
    (span,) = chart.spans
    assert (span.markers, span.bed, span.demographics.age) == ((), None, 50)


@given(timelines(), st.integers(0, 40))
def test_a_snapshot_and_the_tail_after_it_give_the_whole_chart(entries, cut):
    whole, restored = Chart("ann", HUMAN), Chart("ann", HUMAN)
    own = [e for e in entries if isinstance(e.event, ChartEvent) and e.event.subject == "ann"]
    for position, (_, event, by, _) in enumerate(own):
        if position == cut % len(own):
            restored = Chart.restore("ann", HUMAN, restored.columns, restored.snapshot())
        for chart in whole, restored:
            with suppress(InputError):
                chart.add(event, force=bool(by))
    assert (values(restored), restored.bounds) == (values(whole), whole.bounds)
    assert restored.spans == whole.spans
