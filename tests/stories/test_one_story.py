"""One ward's story gives the same charts in every format, however its messages are muddled."""

import itertools
import json
import random
import socket
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_ee.clinical.time import MINUTE, iso
from stream_ee.formats.read import read_file
from stream_ee.store.census import Census
from tests.formats.fhir.resources import bundle
from tests.formats.files import HUMAN, save
from tests.processes import free_port, until
from tests.stories import tellings
from tests.stories.story import START, muddled, stories
from tests.web.site import Site

SEEDS = st.integers(0, 2**32).map(random.Random)
FILES = {
    "ward.hl7": (tellings.as_hl7, "\r".join),
    "ward.ndjson": (tellings.as_fhir, lambda sent: "\n".join(map(json.dumps, sent))),
    "ward.json": (tellings.as_fhir, lambda sent: json.dumps(bundle(*sent))),
    "ward.csv": (tellings.as_rows, lambda rows: "\n".join([tellings.HEADER, *rows])),
}


def by_minute(measurements):
    names = list(HUMAN.channels)
    columns = zip(*(each.tolist() for each in measurements), strict=True)
    return {((time - START) // MINUTE, names[channel]): value for time, channel, value in columns}


def told_in(file, story, chance, folder):
    """What was read from the file, and how many values were written in it."""
    tell, write = FILES[file]
    sent = muddled(list(tell(story, "p{}".format)), chance)
    values = sum(file == "ward.csv" or "OBX" in each or "valueQuantity" in each for each in sent)
    return read_file(save(folder / file, write(sent)), HUMAN), values


@pytest.mark.parametrize("file", FILES)
@given(stories(), SEEDS)
def test_every_file_gives_the_true_charts(tmp_path_factory, file, story, chance):
    (recordings, _), _ = told_in(file, story, chance, tmp_path_factory.getbasetemp())
    true = {f"p{n}": chart for n in range(len(story.leaves)) if (chart := story.chart(n))}
    assert {each.subject: by_minute(each.measurements) for each in recordings} == true


@pytest.mark.parametrize("file", FILES)
@given(stories(), SEEDS)
def test_the_values_in_a_file_are_those_used_plus_those_named(
    tmp_path_factory, file, story, chance
):
    result, written = told_in(file, story, chance, tmp_path_factory.getbasetemp())
    used = sum(len(story.chart(n)) for n in range(len(story.leaves)))
    assert (result.account.used, result.account.left_out.total()) == (used, written - used)


@pytest.mark.parametrize("units", [["ICU"], []])
def test_mqtt_hl7_and_fhir_give_the_true_charts_and_stays(broker, tmp_path, units):
    port, numbers = free_port(), itertools.count()
    site = Site(tmp_path / "data", broker=broker.url, hl7=f"127.0.0.1:{port}", hl7_units=units)
    census = Census(site.start().daemon.store)

    def by_mqtt(messages):
        last = f"last-{next(numbers)}"
        broker.publish([*messages, (f"stream-ee/{last}/admit", {"time": iso(START)})])
        until(lambda: site.on_loop(lambda: census.is_known(last)), pause=0.005)

    def by_hl7(messages):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall("".join(f"\x0b{each}\x1c\r" for each in messages).encode())
            connection.shutdown(socket.SHUT_WR)
            assert connection.makefile("rb").read().count(b"\rMSA|") == len(messages)

    def by_fhir(resources):
        for start in range(0, len(resources), 3):
            site.client().post(
                "/fhir", json=bundle(*resources[start : start + 3])
            ).raise_for_status()

    @settings(max_examples=25)
    @given(stories(), SEEDS)
    def check(story, chance):
        ways = (tellings.as_mqtt, by_mqtt), (tellings.as_hl7, by_hl7), (tellings.as_fhir, by_fhir)
        for tell, send in ways:
            name = f"{send.__name__}-{next(numbers)}-{{}}".format
            send(muddled(list(tell(story, name)), chance))
            for patient, leaves in enumerate(story.leaves):
                chart = site.on_loop(partial(census.chart, name(patient)))
                assert by_minute(chart.columns.get()) == story.chart(patient), name(patient)
                assert [span.discharged for span in chart.spans] == [leaves], name(patient)

    try:
        until(lambda: not site.daemon.fault)
        check()
    finally:
        site.stop()
