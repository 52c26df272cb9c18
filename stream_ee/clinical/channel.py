"""A channel is one measured quantity, such as heart rate, with its units and plausible range."""

import re
import unicodedata
from functools import cached_property
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stream_ee.clinical.errors import InputError
from stream_ee.clinical.time import MINUTE, Millis
from stream_ee.clinical.units import unit_key

# TOML has no null, so a profile takes an inherited setting away with `false`.
_OR_FALSE = BeforeValidator(lambda value: None if value is False else value)
Optional: TypeAlias = Annotated[float | None, _OR_FALSE]

NO_VALUE_CODES = (-999.0, -9999.0)
_DIGITS = 6


class Refusal(InputError):
    """Why one value or time cannot be used. `code` is a fixed word, fit for counting."""

    def __init__(self, code: str, text: str, channel: str | None = None) -> None:
        super().__init__(code, text)
        self.code, self.text, self.channel = code, text, channel

    def __str__(self) -> str:
        return self.text


def name_key(name: str) -> str:
    """One key for `Heart Rate`, `heart_rate` and `HEARTRATE`, and for `SpO₂` and `spo2`."""
    return re.sub(r"[\s_.\-\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())


class Channel(BaseModel):
    """The fields are described in docs/profiles.md."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    label: str
    unit: str = ""
    kind: Literal["vital", "lab", "amount", "state"] = "lab"
    plausible: tuple[float, float] = (0, 1e12)
    low: Optional = None
    high: Optional = None
    decimals: Annotated[Annotated[int, Field(ge=0, le=9)] | None, _OR_FALSE] = None
    expires_minutes: float = Field(1440, gt=0)
    expected_interval_minutes: Optional = None
    aliases: tuple[str, ...] = ()
    second_best: tuple[str, ...] = ()
    units: dict[str, float | tuple[float, float]] = {}
    recognised_units: tuple[str, ...] = ()
    needs_unit_below: Optional = None
    needs_unit_above: Optional = None
    other_unit_below: Optional = None
    words: dict[str, float] = {}
    treatment: bool = False
    other_units_in: str | None = None
    source: str = ""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.plausible[0] >= self.plausible[1]:
            raise ValueError("plausible must be [least, greatest]")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low must not be above high")
        if self.expected_interval is not None and self.expected_interval <= 0:
            raise ValueError("expected_interval_minutes must be above 0")
        if any(factor <= 0 for factor, _ in self._conversions.values()):
            raise ValueError("a factor in units must be above 0")
        if not all(map(self.knows, self.recognised_units)):
            raise ValueError("recognised_units must be among units")
        return self

    @property
    def expires(self) -> Millis:
        return round(self.expires_minutes * MINUTE)

    @property
    def expected_interval(self) -> Millis | None:
        minutes = self.expected_interval_minutes
        return None if minutes is None else round(minutes * MINUTE)

    def show(self, value: float) -> str:
        """The value as the ward writes it, without its unit."""
        for word, meaning in self.words.items():
            if meaning == value:
                return word
        if self.decimals is not None:
            return f"{value:z.{self.decimals}f}"
        return f"{value:z.0f}" if abs(value) >= 100 else f"{value:z.3g}"

    def beyond(self, value: float) -> Literal["low", "high"] | None:
        """The threshold that the value has passed, if any."""
        if self.low is not None and value < self.low:
            return "low"
        return "high" if self.high is not None and value > self.high else None

    def knows(self, unit: str) -> bool:
        return unit_key(unit) in self._conversions

    @cached_property
    def as_it_stands(self) -> tuple[float, float]:
        """A range within which `value` returns a number with no unit unchanged. It may be empty."""
        least, greatest = self._undoubted
        for unit in self.recognised_units:
            factor, offset = self._conversions[unit_key(unit)]
            first, last = (limit / factor - offset for limit in self.plausible)
            if first <= greatest and last >= least:
                return 1, 0
        return (1, 0) if self.words else (max(least, NO_VALUE_CODES[0] + 1), greatest)

    def value(self, number: float, unit: str | None = None) -> float:
        """`number` in the default unit, or a `Refusal` whose text follows the channel's name."""
        if number in NO_VALUE_CODES:
            raise Refusal("missing", f"{number:g} is a code for no value")
        if self.words and unit and self._is_a_flow(unit) and number >= 0:
            return float(number > 0)
        if self.words and number not in self.words.values():
            raise Refusal("implausible", f"{number:g} is none of {self.choices}")
        if unit and not self.knows(unit):
            known = ", ".join(filter(None, [self.unit, *self.units])) or "no unit"
            raise Refusal(
                "unknown_unit", f"has the unknown unit {unit[:40]!r}. Use {known}, or add the unit "
                "to the profile"
            )  # fmt: skip
        if (
            unit
            and self.plausible[0] <= (value := self._convert(number, unit)) <= self.plausible[1]
        ):
            return value
        possible = self.possible_units(number)
        assumed = [each for each in possible if each in (self.unit, *self.recognised_units)]
        if assumed and not unit:
            doubtful = self.unit in assumed and self.needs_unit(number)
            if len(assumed) == 1 and not doubtful:
                return self._convert(number, assumed[0])
            either = " or ".join(possible)
            raise Refusal("ambiguous", f"{number:g} could be in {either}. Give its unit")
        where = f" in {unit or self.unit}" if unit or self.unit else ""
        advice = f". If it is in {possible[0]}, give that unit" if possible else ""
        raise Refusal("implausible", f"{number:g} is not plausible{where}{advice}")

    def needs_unit(self, number: float) -> bool:
        """Whether a number that is plausible in the default unit is as likely to be in another."""
        return not self._undoubted[0] <= number <= self._undoubted[1]

    def possible_units(self, number: float) -> list[str]:
        least, greatest = self.plausible
        return [
            u for u in (self.unit, *self.units) if least <= self._convert(number, u) <= greatest
        ]

    @property
    def choices(self) -> str:
        return ", ".join(f"{self.show(v)} ({v:g})" for v in dict.fromkeys(self.words.values()))

    def _is_a_flow(self, unit: str) -> bool:
        """Oxygen at 6 L/min is a yes."""
        return "/" in unit_key(unit) and self.knows(unit)

    def _convert(self, number: float, unit: str) -> float:
        factor, offset = self._conversions[unit_key(unit)]
        if (factor, offset) == (1, 0):
            return number
        # Rounding keeps 100.4 °F from being a hair above a threshold of 38 °C.
        return float(f"{(number + offset) * factor:.{_DIGITS}g}")

    @cached_property
    def _conversions(self) -> dict[str, tuple[float, float]]:
        return {
            unit_key(unit): rule if isinstance(rule, tuple) else (rule, 0)
            for unit, rule in {**self.units, self.unit: 1.0}.items()
        }

    @cached_property
    def _undoubted(self) -> tuple[float, float]:
        below, above = self.needs_unit_below, self.needs_unit_above
        return (
            self.plausible[0] if below is None else max(below, self.plausible[0]),
            self.plausible[1] if above is None else min(above, self.plausible[1]),
        )
