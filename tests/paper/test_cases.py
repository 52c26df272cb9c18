import numpy as np
import pytest
from numpy.testing import assert_array_equal

from stream_ee.clinical.errors import InputError
from stream_ee.paper.cases import Series, SeriesSet, assemble


def source(lengths, channels="abc"):
    random = np.random.default_rng(0)
    cases = [
        Series(f"pig-{i}", random.normal(size=(length, len(channels))), i % 2 == 1)
        for i, length in enumerate(lengths)
    ]
    return SeriesSet(cases, list(channels), "sepsis")


def test_nothing_after_the_shortest_cases_end_reaches_a_method():
    whole = source([30, 12] * 5)
    whole.cases[0].rows[:5, 1] = whole.cases[2].rows[10:14, 0] = np.nan
    ended = whole._replace(cases=[case._replace(rows=case.rows[:12]) for case in whole.cases])
    cut = assemble(whole, None, print).cut
    assert_array_equal(cut, assemble(ended, None, print).cut)
    assert_array_equal(cut[0, 1, :5], whole.cases[0].rows[5, 1])
    assert_array_equal(cut[2, 0, 10:], whole.cases[2].rows[9, 0])


def test_a_channel_that_only_some_have_in_time_is_left_out_and_named():
    given, warnings = source([30, 12] * 5), []
    given.cases[4].rows[:12, 1] = np.nan
    assert assemble(given, None, warnings.append).channels == ["a", "c"]
    assert warnings == ["Left out b, which has no value in the rows used of pig-4."]


@pytest.mark.parametrize(("length", "rows", "gone"), [(None, 15, "pig-11"), (20, 20, "pig-10")])
def test_short_cases_are_left_out_and_named(length, rows, gone):
    warnings = []
    cohort = assemble(source([25] * 10 + [15, 3]), length, warnings.append)
    assert cohort.cut.shape == (10 if length else 11, 3, rows)
    assert gone in warnings[0]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (source([20] * 9), "4 usable cases of sepsis and 5 others"),
        (source([5] * 20), "0 usable cases"),
        (source([20] * 10, "a"), "two or more channels"),
        (source([9] * 3001), "at most 3,000 cases"),
    ],
)
def test_a_set_that_cannot_be_studied_is_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        assemble(given, None, print)


def test_the_values_of_cases_and_channels_that_are_left_out_are_counted():
    given = source([20] * 10 + [3])
    given.cases[4].rows[:, 1] = np.nan
    account = assemble(given, None, print).account
    assert (account.used, account.left_out) == (
        10 * 20 * 2,
        {"in too short a case": 3 * 3, "in a channel that some lack": 9 * 20},
    )
