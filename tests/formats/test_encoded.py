import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_ee.formats.encoded import Encoded, chained, groups, numbered, zipped

QUICK = settings(max_examples=50, derandomize=True, deadline=None)
NUMBERS = st.sampled_from([-(2**62), -1, 0, 1, 7, 1_773_397_200_000, 2**62])
WORDS = st.lists(st.sampled_from(["", "a", "A", "b"]))


def holds(column, values):
    return column.tolist() == values and column.distinct == list(dict.fromkeys(values))


@QUICK
@given(st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS)))
def test_rows_are_numbered_and_grouped_in_order_of_first_appearance(rows):
    columns = np.array(rows, np.int64).reshape(-1, 3).T
    distinct = list(dict.fromkeys(rows))
    numbers, firsts = numbered(*columns)
    assert numbers.tolist() == [distinct.index(row) for row in rows]
    assert firsts.tolist() == [rows.index(row) for row in distinct]
    assert [own.tolist() for own in groups(*columns)] == [
        [at for at, row in enumerate(rows) if row == each] for each in distinct
    ]


@QUICK
@given(WORDS, WORDS)
def test_a_column_behaves_as_the_list_that_it_stands_for(words, others):
    column = Encoded.of(words)
    assert holds(column.map(str.lower), [word.lower() for word in words])
    assert holds(column[column.mask(str.islower)], [word for word in words if word.islower()])
    assert holds(chained([column, Encoded.of(others)]), words + others)
    backwards = column[np.arange(len(words))[::-1]]
    assert holds(zipped(column, backwards), list(zip(words, words[::-1], strict=True)))
