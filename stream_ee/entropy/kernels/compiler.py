"""Compiles a function with numba, and caches it under the sources that it was compiled from.

numba's own cache looks only at the function's file, so it would go on running an old clinical
rule after an edit to a function or a number in another file.
"""

import gc
import logging
import os
import re
import tempfile
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from hashlib import sha256
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock  # type: ignore[import-untyped]
from platformdirs import user_cache_dir

from stream_ee.entropy.kernels.linking import OuterCompiler, inner_type

_Function = TypeVar("_Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (stream_ee[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_DEFAULTS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}


def compiled(fixed_types: bool = False, **options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit`, cached where there is a folder to write to. Division by zero does not raise.

    Give `_nrt=False` to a function that makes no array. numba then counts no references in it,
    which makes it faster to compile and to run.

    With `fixed_types`, every call must have the types of the first, down to each array's layout.
    They are not looked at again, which would take a microsecond for each tuple.
    """

    def decorate(function: _Function) -> _Function:
        return cast(_Function, _Compiled(function, fixed_types, _DEFAULTS | options))

    return decorate


class _Compiled:
    def __init__(
        self, function: Callable[..., Any], fixed_types: bool, options: dict[str, Any]
    ) -> None:
        self._function, self._fixed_types, self._options = function, fixed_types, options
        self._call: Callable[..., Any] = self._first_call
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def __reduce__(self) -> str:
        """It is pickled by name, as a function is."""
        return self._function.__qualname__

    def _first_call(self, *arguments: Any) -> Any:
        outer = self._outer
        if self._fixed_types:
            outer = outer.compile(tuple(map(outer.typeof_pyval, arguments)))
        self._call = outer
        return self._call(*arguments)

    @cached_property
    def _outer(self) -> Any:
        # The setting is for the whole process, and other libraries must keep their own.
        with global_compiler_lock:
            theirs = numba.config.CACHE_LOCATOR_CLASSES
            numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{SourceLocator.__name__}"
            try:
                cached = cache_folder() is not None
                jit = numba.njit(cache=cached, pipeline_class=_Compiler, **self._options)
                return jit(self._function)
            finally:
                numba.config.CACHE_LOCATOR_CLASSES = theirs

    @cached_property
    def _numba_type_(self) -> Any:
        return inner_type(self._function, self._options)


class _Compiler(OuterCompiler):
    """numba uses it only for what is not in the cache."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _say_that_it_compiles()
        # Looking so often for garbage among numba's many objects would take a tenth of the time.
        thresholds = gc.get_threshold()
        gc.set_threshold(50_000)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)


@cache
def _say_that_it_compiles() -> None:
    again = (
        "Later runs start at once."
        if cache_folder()
        else "To do it only once, set NUMBA_CACHE_DIR to a folder that can be written."
    )
    logging.getLogger("stream_ee").warning(
        "Compiling stream-ee's calculations for this machine, which takes some seconds. %s", again
    )


@cache
def cache_folder() -> Path | None:
    """`NUMBA_CACHE_DIR` or the user's cache folder, or None if it cannot be written."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("stream-ee"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


@cache
def fingerprint(module: Path) -> str:
    """A hash of a module and of every module of ours that it imports, however indirectly."""
    source = module.read_text("utf-8")
    digest = sha256(f"{numba.__version__}\n{source}".encode())
    for package, names in _IMPORT.findall(source):
        path = _ROOT.joinpath(*package.split("."))
        for imported in path, *(path / name for name in re.findall(r"\w+", names)):
            if (file := imported.with_suffix(".py")).is_file():
                digest.update(fingerprint(file).encode())
    return digest.hexdigest()[:20]


class SourceLocator:
    """What numba asks of a class named in `NUMBA_CACHE_LOCATOR_CLASSES`."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file, self._line = file, function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_source_stamp(self) -> str:
        return fingerprint(Path(self._py_file))

    def get_disambiguator(self) -> str:
        return str(self._line)

    def get_cache_path(self) -> str:
        return f"{cache_folder()}/{self.get_source_stamp()}"

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)
