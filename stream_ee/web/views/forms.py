"""What a responder sends. Its values and times are then read by the same rules as a device's."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, StringConstraints

from stream_ee.clinical.condition import Condition
from stream_ee.clinical.time import MINUTE
from stream_ee.engine.active_alerts import LONGEST_SNOOZE
from stream_ee.events.inputs import Detail, Verdict
from stream_ee.formats.messages.wire import MAX_VALUES, Quantity, Value

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
When = Annotated[
    SkipValidation[str | float],
    Field(description="ISO 8601 with an offset, or Unix seconds or milliseconds."),
]
Number = SkipValidation[float | str | Quantity | None]

_SEEN = "The `version` of {} that the sender saw. What has changed since may raise a question."
_WAS = "The values that the sender saw. Without `seen`, a change to one raises a question."


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seen: object = None
    acted: bool = Field(
        False, description="The sender has acted since `seen`, and knows of its own actions."
    )
    confirmed: list[str] | None = Field(
        None,
        description="Send `[]` to be asked before a surprise. The answer is then 409 with "
        "`questions`. To go ahead, send the form again with those questions here.",
    )


class AcknowledgementForm(Action):
    model_config = ConfigDict(str_strip_whitespace=True)

    seen: int | None = Field(None, ge=0, description=_SEEN.format("the alert"))
    verdict: Verdict | None = Field(
        None, description="Without one, an earlier verdict stands. A technical alert keeps none."
    )
    note: str = Field("", max_length=1000)
    snooze_minutes: float | None = Field(
        None,
        ge=1 / 60,
        le=LONGEST_SNOOZE / MINUTE,
        strict=True,
        description="It pages again after this long, or sooner if it gets clearly worse.",
    )


class Form(Action):
    subject: str = Field(min_length=1)
    stay: int | None = Field(
        None, description="If given, the action is refused unless it falls in this open stay."
    )
    seen: str | None = Field(
        None, pattern=r"^[0-9]{1,18}-[0-9]{1,18}$", description=_SEEN.format("the stay or reading")
    )


class TimedForm(Form):
    time: When | None = Field(None, description="By default, now.")


class ReadingForm(TimedForm):
    values: dict[str, SkipValidation[Value]] = Field(max_length=MAX_VALUES)
    add: bool = Field(
        False, description="Add an amount, such as urine, to one that has the same time."
    )
    was: dict[str, float] = Field({}, description=_WAS)


class Details(Form):
    bed: SkipValidation[str | None] = None
    unit: SkipValidation[str | None] = None
    age: Number = None
    sex: SkipValidation[str | None] = None
    weight_kg: Number = None
    baseline_creatinine: Number = None
    hours_before_unit: Number = None
    unit_type: SkipValidation[str | None] = None


class AdmissionForm(Details, TimedForm):
    known: SkipValidation[list[Condition] | None] = Field(
        None, description="The conditions that must not page in this stay."
    )
    returning: bool | None = Field(
        None,
        description="If false, an id that has been used is refused. If true, it must be that of "
        "a subject who has left. Either way, this cannot change an open stay.",
    )


class DetailsForm(Details):
    """A field that is left out keeps its value, and one that is null is cleared."""

    was: dict[Detail, float | str | None] = Field({}, description=_WAS)


class MoveForm(Form):
    bed: Words


class MarkerForm(TimedForm):
    label: Words


class MarkerRemovalForm(Form):
    time: When
    label: Words


class VoidForm(Form):
    first: When
    last: When
    channel: str | None = Field(None, description="By default, every channel.")
    reason: Words


class KnownForm(Form):
    condition: Condition
    known: bool = Field(True, description="False takes the mark away.")
    reason: Words
