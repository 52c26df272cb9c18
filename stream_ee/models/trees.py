"""Gradient-boosted trees, stored as XGBoost's UBJSON."""

import json
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stream_ee.models.forest import forest_of

if TYPE_CHECKING:
    import xgboost


class Trees:
    kind: ClassVar[str] = "trees"

    def __init__(self, model: "xgboost.Booster | bytes") -> None:
        self._model = model if isinstance(model, bytes) else bytes(model.save_raw("ubj"))
        if not self._model:
            raise ValueError("the model is empty")  # XGBoost would abort the process.
        self._booster = self.booster
        self._forest = forest_of(json.loads(self._booster.save_raw("json"))["learner"])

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
        """Exact Shapley values (Lundberg et al., Nature Machine Intelligence 2:56, 2020)."""
        import xgboost

        rows = xgboost.DMatrix(np.ascontiguousarray(features, np.float32), nthread=1)
        return self._booster.predict(rows, pred_contribs=True)[:, :-1].astype(np.float64)

    def to_bytes(self) -> bytes:
        return self._model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(data)
