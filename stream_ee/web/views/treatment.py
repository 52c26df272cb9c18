"""The treatments that a profile has, and how they stand for one subject."""

from functools import lru_cache
from typing import Literal, TypeAlias

from stream_ee.clinical.profile import Profile

TreatmentKind: TypeAlias = Literal["rate", "amount", "dose", "comfort_care"]
"""A rate runs until it is 0, amounts add up, and a dose is a word, such as `yes`, at one time."""


@lru_cache
def treatment_kinds(profile: Profile) -> dict[str, TreatmentKind]:
    def kind(name: str) -> TreatmentKind:
        channel = profile.channels[name]
        if profile.index[name] == profile.treatment_index("comfort_care"):
            return "comfort_care"
        return "dose" if channel.words else "rate" if channel.kind == "state" else "amount"

    return {name: kind(name) for name, channel in profile.channels.items() if channel.treatment}
