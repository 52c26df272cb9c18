"""One condition's model: a predictor, and what turns its log-odds into a risk and a level."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from stream_ee.clinical.time import Millis
from stream_ee.models.predictor import Predictor

RISK_DECIMALS = 6
HIGHEST_RISK = 0.999999


class Need(NamedTuple):
    """Met when at least so many of these channels have a value that has not expired."""

    channels: tuple[str, ...]
    at_least: int = 1


class Usual(NamedTuple):
    """The limits of one feature in animals like those that a model learned from."""

    feature: str
    low: float | None
    high: float | None
    ill: tuple[int, ...] = ()
    """The sides, −1 or 1, to which the illness itself may take it."""


class Spec(BaseModel):
    """The fields are described in docs/models.md."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    features: tuple[str, ...] = Field(min_length=1)
    intercept: float = 0
    slope: float = Field(1, gt=0)
    watch: float = Field(ge=0, le=1)
    alert: float = Field(ge=0, le=1)
    needs: tuple[Need, ...] = ()
    horizon: Millis | None = None
    labels: Literal["outcomes", "kdigo"] = "outcomes"
    note: str = ""
    usual: tuple[Usual, ...] = Field((), exclude_if=lambda usual: not usual)

    @model_validator(mode="after")
    def _watch_comes_first(self) -> Self:
        if self.watch > self.alert:
            raise ValueError("watch must not be above alert")
        return self


class Model(NamedTuple):
    predictor: Predictor
    spec: Spec

    def risks(self, features: NDArray[Any]) -> NDArray[np.float64]:
        log_odds = self.spec.intercept + self.spec.slope * self.predictor.log_odds(features)
        return as_risks(log_odds)


def as_risks(log_odds: NDArray[Any]) -> NDArray[np.float64]:
    """Rounded, so that the level agrees with the printed risk. 1 is kept for established AKI."""
    risks = (0.5 + 0.5 * np.tanh(log_odds / 2)).round(RISK_DECIMALS)
    return np.asarray(np.minimum(risks, HIGHEST_RISK), np.float64)
