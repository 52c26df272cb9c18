"""The treatments that a profile has, and how they stand for one subject."""

from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, Field

from stream_ee.clinical.profile import Profile
from stream_ee.clinical.stay import Measurements
from stream_ee.store.history import History
from stream_ee.web.views.time import Time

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


class ComfortCare(BaseModel):
    on: bool
    time: Time = Field(description="When it began or, if it is not on, when it ended.")
    by: str | None = Field(None, description="Null if it came from a device or another system.")


def comfort_care_of(profile: Profile, stay: Measurements) -> ComfortCare | None:
    """None if the stay has had none. Charting it again does not begin it again."""
    times, _, values = stay.of(profile.treatment_index("comfort_care"))
    switches = np.flatnonzero(np.diff(values, prepend=0))
    return (
        ComfortCare(on=bool(values[-1]), time=int(times[switches[-1]])) if len(switches) else None
    )


def sign(care: ComfortCare | None, subject: str, history: History) -> None:
    if care:
        care.by = history.author(subject, "comfort_care", care.time)
