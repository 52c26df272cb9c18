"""A ward's story as it truly went, which the other files here tell in each format."""

from typing import NamedTuple

from hypothesis import strategies as st

from stream_ee.clinical.clock import now
from stream_ee.clinical.time import HOUR, MINUTE

START = (now() - 20 * HOUR) // MINUTE * MINUTE
DISCHARGE = 100
"""Each patient is admitted at minute 0, and one who leaves does so at this minute."""


class Test(NamedTuple):
    """Something that is measured, as a message or table names it and as it is coded."""

    __test__ = False

    channel: str | None
    """None for what must reach no chart."""
    name: str
    code: str
    unit: str
    numbers: tuple[int, int]
    specimen: str = ""
    site: str = ""


HEART = Test("hr", "hr", "8867-4", "/min", (40, 190))
LINE = Test("map", "map", "76214-6", "mm[Hg]", (40, 110))
CUFF = Test("map", "NIMAP", "76536-2", "mm[Hg]", (40, 110))
TESTS = [
    HEART,
    LINE,
    CUFF,
    Test("temp", "temp", "8310-5", "Cel", (36, 41), site="rectal"),
    Test("potassium", "K", "39789-3", "mmol/L", (3, 9), "venous blood"),
    Test("creatinine", "creatinine", "2160-0", "mg/dL", (1, 5), "serum"),
    Test(None, "creatinine", "2160-0", "mg/dL", (20, 45), "urine"),
    Test(None, "pO2", "2703-7", "mm[Hg]", (30, 45), "venous blood"),
    Test(None, "temp", "8310-5", "Cel", (28, 33), site="skin"),
    Test(None, "height of the bed", "99999-9", "cm", (50, 90)),
    Test(None, "hr", "8867-4", "/min", (900, 999)),
]


class Value(NamedTuple):
    patient: int
    minute: int
    test: Test
    number: int
    mistake: int | None
    """What was sent first, before it was corrected."""


class Sending(NamedTuple):
    value: Value
    number: int
    corrected: int | None
    """The minute at which this version was issued, if it is a correction."""


class Story(NamedTuple):
    values: list[Value]
    leaves: list[bool]
    """For each patient."""

    def sendings(self):
        for value in self.values:
            if value.mistake is not None:
                yield Sending(value, value.mistake, None)
            yield Sending(value, value.number, None if value.mistake is None else value.minute + 5)

    def chart(self, patient):
        """Its values by minute and channel. A cuff counts only where the line gave nothing."""
        own = [each for each in self.values if each.patient == patient and each.test.channel]
        own.sort(key=lambda each: each.test != CUFF)
        return {(each.minute, each.test.channel): each.number for each in own}


@st.composite
def stories(draw):
    leaves = draw(st.lists(st.booleans(), min_size=1, max_size=3))
    places = st.tuples(
        st.integers(0, len(leaves) - 1), st.sampled_from([10, 11, 50]), st.sampled_from(TESTS)
    )
    values = []
    for patient, minute, test in draw(st.lists(places, min_size=4, max_size=25, unique=True)):
        numbers = st.integers(*test.numbers)
        number = draw(numbers)
        mistake = draw(st.none() | numbers.filter(lambda other, right=number: other != right))
        values.append(Value(patient, minute, test, number, mistake if test.channel else None))
    return Story(values, leaves)


def muddled(messages, chance):
    """In any order, and some of them twice."""
    messages = [*messages, *chance.sample(messages, len(messages) // 3)]
    chance.shuffle(messages)
    return messages
