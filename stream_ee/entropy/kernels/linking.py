# mypy: disable-error-code="import-untyped, misc"
"""Makes machine code only for the functions that Python calls.

numba optimises every function together with all that it calls, and makes machine code of the
result. So a function five calls deep is compiled six times. Here an inner function is only
translated to LLVM's language, and is optimised once, as a private part of the outermost one. That
is quicker, and lets LLVM drop the parts of a tuple that a function does not read.

This is the only file that leans on numba's insides, and the reason that its version has a cap.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate

_NEEDLESS = {
    "dead_branch_prune",
    "find_literally",
    "inline_closure_likes",
    "inline_inlinables",
    "inline_overloads",
    "literal_unroll",
    "nopython_rewrites",
    "rewrite_semantic_constants",
}
"""numba's passes that a function of plain loops, which makes no array, has no use for."""


class _LeanCompiler(Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:
            pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _NEEDLESS]
            pipeline.finalize()
        return [pipeline]


class OuterCompiler(_LeanCompiler):
    """numba's `pipeline_class` for a function that Python calls."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _OuterLibrary(state.targetctx.codegen(), state.func_id.func_name)
        state.library.lean = not state.flags.nrt
        state.library.enable_object_caching()
        return super().define_pipelines()


def inner_type(function: Callable[..., Any], options: Mapping[str, Any]) -> types.Function:
    """What `function` is to the compiled code that calls it."""

    @cache
    def translate(arguments: tuple[types.Type, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(_Flags(), {**options, "nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _InnerLibrary(target.codegen(), function.__name__)
        result = compile_extra(
            typing, target, function, arguments, None, flags, {}, library, _LeanCompiler
        )
        target.insert_user_function((function, arguments), result.fndesc, [library])
        return result.signature

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            return None if keywords else translate(arguments)

        def get_impl_key(self, signature: Any) -> Any:
            return function, signature.args

    return types.Function(Call)


class _Flags(Flags):
    """numba compares these at every operator, and its own way takes a tenth of its time."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and self._values == other._values

    def __hash__(self) -> int:
        return len(self._values)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _InnerLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True


class _OuterLibrary(_Library):
    _linking_libraries: list[Any]
    lean: bool
    """It makes no array, so there are no reference counts for numba's own passes to remove."""

    def finalize(self) -> None:
        self._own = {each.name for each in self._final_module.functions if not each.is_declaration}
        needed = list(dict.fromkeys(self._linking_libraries))
        for library in needed:  # It grows meanwhile.
            if isinstance(library, _InnerLibrary):
                self._final_module.link_in(library._final_module, preserve=True)
                callees = dict.fromkeys(library._linking_libraries)
                needed += [each for each in callees if each not in needed]
        self._linking_libraries = [each for each in needed if not isinstance(each, _InnerLibrary)]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._own:
                function.linkage = llvm.Linkage.internal
        if not self.lean:
            super()._optimize_final_module()
            return
        # The step's loops are short. To unroll them takes seconds, and gains nothing.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)
