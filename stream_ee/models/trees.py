"""Gradient-boosted trees, stored as XGBoost's UBJSON."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stream_ee.models.forest import forest_of
from stream_ee.models.shapley import Shapley

if TYPE_CHECKING:
    import xgboost


class Trees:
    kind: ClassVar[str] = "trees"

    def __init__(self, model: "xgboost.Booster | bytes") -> None:
        self._model = model if isinstance(model, bytes) else bytes(model.save_raw("ubj"))
        if not self._model:
            raise ValueError("the model is empty")  # XGBoost would abort the process.
        self._forest = forest_of(json.loads(self.booster.save_raw("json"))["learner"])

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._model,)

    @property
    def booster(self) -> "xgboost.Booster":
        """A copy, which may be trained further."""
        import xgboost  # It takes a second, as it loads scikit-learn.

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self._model))

    def log_odds(self, features: NDArray[Any]) -> NDArray[np.float64]:
        return self._forest.log_odds(features)

    def contributions(self, features: NDArray[Any]) -> NDArray[np.float64]:
        return self._shapley.of(features)

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley(self._forest)

    def to_bytes(self) -> bytes:
        return self._model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(data)
