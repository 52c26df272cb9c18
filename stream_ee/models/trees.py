"""Gradient-boosted trees, stored as XGBoost's UBJSON."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stream_ee.models.libxgboost import NativeBooster

if TYPE_CHECKING:
    import xgboost


class Trees:
    kind: ClassVar[str] = "trees"

    def __init__(self, model: "xgboost.Booster | bytes") -> None:
        self._model = model if isinstance(model, bytes) else bytes(model.save_raw("ubj"))
        self._native = NativeBooster(self._model)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._model,)

    @property
    def booster(self) -> "xgboost.Booster":
        """A copy to train further."""
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self._model))

    def log_odds(self, features: NDArray[Any]) -> NDArray[np.float64]:
        return self._native.margins(features).astype(np.float64).ravel()

    def contributions(self, features: NDArray[Any]) -> NDArray[np.float64]:
        """Exact Shapley values (Lundberg et al., Nature Machine Intelligence 2:56, 2020)."""
        return self._native.contributions(features)[:, :-1].astype(np.float64)

    def to_bytes(self) -> bytes:
        return self._model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(data)
