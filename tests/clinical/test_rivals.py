from itertools import permutations

import pytest

from stream_ee.clinical.profile import load_profile
from stream_ee.clinical.rivals import Rival, choose

HUMAN = load_profile("human")
BEST, SECOND = 1, 0


@pytest.mark.parametrize(
    ("channel", "rivals", "expected"),
    [
        ("hr", [(80, BEST), (185, BEST)], 185),
        ("hr", [(80, BEST), (28, BEST)], 28),
        ("hr", [(185, BEST), (90, SECOND)], 185),
        ("hr", [(80, BEST), (185, SECOND)], 80),
        ("hr", [(0, BEST), (72, SECOND)], 72),  # a lead is off
        ("hr", [(0, BEST), (0, SECOND)], 0),
        ("temp", [(24, BEST), (37, BEST)], 37),
        ("temp", [(34.5, BEST), (39.5, SECOND)], 39.5),  # the rectal probe has slipped
        ("temp", [(22, BEST), (29, BEST)], 29),
        ("temp", [(29, BEST), (30.5, BEST)], 29),
        ("temp", [(35.2, BEST), (37, BEST), (41.5, BEST)], 41.5),
        ("map", [(12, BEST), (45, SECOND)], 45),  # the line is open to the air
        ("map", [(45, BEST), (70, SECOND)], 45),
        ("potassium", [(4.1, BEST), (8.1, BEST)], 8.1),
        ("glucose", [(25, BEST), (90, BEST)], 25),
    ],
)
def test_the_value_that_a_clinician_would_believe_stands_in_any_order(channel, rivals, expected):
    for order in permutations(Rival(*each) for each in rivals):
        assert order[choose(HUMAN, channel, order)].value == expected
