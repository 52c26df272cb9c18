"""Prediction through XGBoost's C API, without its Python package.

Importing that package loads scikit-learn, SciPy and pandas, which takes longer than scoring a small
file does. Its checks also cost more than predicting for a few rows. Training still uses it.
"""

import json
import math
import runpy
import weakref
from ctypes import CDLL, POINTER, byref, c_char_p, c_float, c_uint64, c_void_p, string_at
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MARGINS, _CONTRIBUTIONS = (
    json.dumps(
        {
            "type": kind,
            "training": False,
            "iteration_begin": 0,
            "iteration_end": 0,
            "strict_shape": False,
            "missing": math.nan,
            "cache_id": 0,
        }
    ).encode()
    for kind in (1, 2)
)
_MATRIX = json.dumps({"missing": math.nan, "nthread": 1}).encode()


class NativeBooster:
    """A loaded model. Several threads may use it at once, and none holds the GIL meanwhile."""

    def __init__(self, model: bytes) -> None:
        if not model:
            raise ValueError("the model is empty")  # The library would abort the process.
        self._handle = handle = c_void_p()
        _call("XGBoosterCreate", None, c_uint64(0), byref(handle))
        weakref.finalize(self, _call, "XGBoosterFree", handle).atexit = False
        _call("XGBoosterLoadModelFromBuffer", handle, model, c_uint64(len(model)))
        # Threads slow a small batch down, and `score` already runs a process on each core.
        _call("XGBoosterSetParam", handle, b"nthread", b"1")

    def margins(self, features: NDArray[Any]) -> NDArray[np.float32]:
        rows = np.ascontiguousarray(features, np.float32)
        return self._predict("XGBoosterPredictFromDense", _describe(rows), _MARGINS, None)

    def contributions(self, features: NDArray[Any]) -> NDArray[np.float32]:
        """A column for each feature, and then one for the bias."""
        rows, matrix = np.ascontiguousarray(features, np.float32), c_void_p()
        _call("XGDMatrixCreateFromDense", _describe(rows), _MATRIX, byref(matrix))
        try:
            return self._predict("XGBoosterPredictFromDMatrix", matrix, _CONTRIBUTIONS)
        finally:
            _call("XGDMatrixFree", matrix)

    def _predict(self, function: str, *arguments: object) -> NDArray[np.float32]:
        sizes, dimensions, result = POINTER(c_uint64)(), c_uint64(), POINTER(c_float)()
        _call(function, self._handle, *arguments, byref(sizes), byref(dimensions), byref(result))
        shape = sizes[: dimensions.value]
        # Copied, as the library uses the same memory for this thread's next result.
        return np.frombuffer(string_at(result, 4 * math.prod(shape)), np.float32).reshape(shape)


def _describe(rows: NDArray[np.float32]) -> bytes:
    return json.dumps(rows.__array_interface__).encode()


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), function)(*arguments):
        raise ValueError(_library().XGBGetLastError().decode(errors="replace"))


@cache
def _library() -> CDLL:
    package = find_spec("xgboost")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'xgboost'", name="xgboost")
    # The package's own search, run without importing the package.
    search = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["find_lib_path"]
    library = CDLL(search()[0])
    library.XGBGetLastError.restype = c_char_p
    return library
