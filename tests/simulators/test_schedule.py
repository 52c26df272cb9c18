import pytest
from stream_ee_sim.schedule import Schedule
from stream_ee_sim.swine import START, simulate_cohort

from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.time import HOUR, MINUTE, SECOND

SWINE = load_profile("swine")
NOW = START + 1000 * HOUR + 123


@pytest.fixture
def recordings():
    return simulate_cohort(2, 2).recordings(SWINE)


def of(schedule, recording, *types):
    return [
        due
        for due in schedule.messages()
        if due.message.subject == recording.subject and (not types or due.message.type in types)
    ]


@pytest.mark.parametrize("speed", [None, 60])
def test_a_subject_is_admitted_read_in_order_and_discharged(recordings, speed):
    schedule = Schedule(recordings, SWINE, NOW, speed)
    assert schedule.total() == len(list(schedule.messages()))
    for recording in recordings:
        admission, *rest, discharge = (due.message for due in of(schedule, recording))
        assert (admission.type, discharge.type) == ("admission", "discharge")
        shift = discharge.time - recording.measurements.times[-1]
        times = [message.time - shift for message in rest if message.type == "reading"]
        assert times == sorted(set(recording.measurements.times))


def test_keep_open_sends_no_discharge(recordings):
    schedule = Schedule(recordings, SWINE, NOW, keep_open=True)
    types = [due.message.type for due in schedule.messages()]
    assert "discharge" not in types
    assert {of(schedule, each)[-1].message.label for each in recordings} == {"Replay ends"}
    assert len(types) == schedule.total()


def test_the_same_end_sends_the_same_messages_whenever_and_however_fast(recordings):
    first = Schedule(recordings, SWINE, NOW, None, NOW - HOUR)
    second = Schedule(recordings, SWINE, NOW + 5 * MINUTE, 7, NOW - HOUR)
    assert [due.message for due in first.messages()] == [due.message for due in second.messages()]
    assert {of(first, each, "reading")[-1].message.time for each in recordings} == {NOW - HOUR}


@pytest.mark.parametrize("speed", [None, 1, 600])
def test_by_default_a_last_reading_is_timed_when_it_is_sent(recordings, speed):
    schedule = Schedule(recordings, SWINE, NOW, speed)
    for recording in recordings:
        at, message = of(schedule, recording, "reading")[-1]
        span = recording.measurements.times[-1] - START
        assert at == NOW + (span / speed if speed else 0)
        assert 0 <= at - message.time < SECOND


@pytest.mark.parametrize("speed", [None, 0.25, 1, 600])
def test_by_default_no_message_is_timed_in_the_future(recordings, speed):
    recordings[0] = recordings[0]._replace(markers=((START + 30 * HOUR, "necropsy"),))
    schedule = list(Schedule(recordings, SWINE, NOW, speed).messages())
    assert all(due.message.time <= due.at for due in schedule)
    assert [due.at for due in schedule] == sorted(due.at for due in schedule)
