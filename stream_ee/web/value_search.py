"""Finds a stay's values by what a person types, such as `lactate`, `heart rate 140` or `38.5`."""

import re

import numpy as np

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.store.search import finder

_NUMBER = re.compile(r"(?<![\w.,])-?\d+(?:[.,](\d+))?(?!\w)")


def search_values(profile: Profile, values: Measurements, search: str) -> Measurements:
    """Words choose channels. A number finds the values that round to it, so 38 finds 38.2."""
    if text := _NUMBER.sub("", search).strip():
        named, found = profile.find(text), finder(text)
        names = [n for n, each in profile.channels.items() if found([n, each.label])]
        wanted = [profile.index[name] for name in ([named.name] if named else names)]
        values = values.where(np.isin(values.channels, wanted))
    if number := _NUMBER.search(search):
        half_a_digit = 0.5 * 10.0 ** -len(number[1] or "")
        values = values.where(
            abs(values.values - float(number[0].replace(",", "."))) <= half_a_digit
        )
    return values
