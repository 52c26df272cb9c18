"""Makes one reading of coded values, among which a channel may come more than once."""

from collections.abc import Iterable
from typing import NamedTuple

from stream_ee.clinical.profile import Named
from stream_ee.clinical.stay import Bound
from stream_ee.clinical.time import Millis
from stream_ee.events.inputs import Reading
from stream_ee.events.validation import Problem, Validator


class CodedValue(NamedTuple):
    channel: Named
    value: float | str
    """As the `Validator` takes it, such as `72` or `">15"`."""
    unit: str = ""


def best_reading(
    validator: Validator,
    subject: str,
    time: Millis,
    given: Iterable[CodedValue],
    problems: list[Problem],
    withdraw: Iterable[str] = (),
    corrected: Millis | None = None,
) -> Reading | None:
    """Each channel takes its first usable value of the best rank, but amounts are added up.

    So a cuff's pressure counts only if the arterial line gave none. A channel that is both
    withdrawn and given has been replaced.
    """
    # The validator takes one value for a channel, so a channel's second value goes in round two.
    rounds: list[dict[str, object]] = []
    for (name, _), value, unit in sorted(given, key=lambda each: -each.channel.rank):
        for free in rounds:
            if name not in free:
                break
        else:
            rounds.append(free := {})
        free[name] = {"value": value, "unit": unit} if unit else value

    values: dict[str, float] = {}
    bounds: dict[str, Bound] = {}
    for each in rounds:
        usable, limits = validator.values(each, problems)
        for name, number in usable.items():
            if name not in values:
                values[name] = number
                if name in limits:
                    bounds[name] = limits[name]
            elif validator.profile.channels[name].kind == "amount":
                values[name] += number
    withdrawn = tuple(name for name in dict.fromkeys(withdraw) if name not in values)
    if not values and not withdrawn:
        return None
    return Reading(
        subject=subject,
        time=time,
        values=values,
        bounds=bounds or None,
        withdrawn=withdrawn,
        corrected=corrected,
    )
