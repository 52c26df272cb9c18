"""Makes machine code only for the functions that Python calls.

numba optimises every function together with all that it calls, and makes machine code of the
result. So a function five calls deep is compiled six times. Here an inner function is only
translated to LLVM's language, and is optimised once, as a private part of the outermost one. That
takes a third of the time, and lets LLVM drop the parts of a tuple that a function does not read.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate


class OuterCompiler(Compiler):
    """numba's `pipeline_class` for a function that Python calls."""

    def define_pipelines(self) -> Any:
        self.state.library = _OuterLibrary(
            self.state.targetctx.codegen(), self.state.func_id.func_name
        )
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def inner_type(function: Callable[..., Any], options: Mapping[str, Any]) -> types.Function:
    """What `function` is to the compiled code that calls it."""

    @cache
    def translate(arguments: tuple[types.Type, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(Flags(), dict(options))
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _InnerLibrary(target.codegen(), function.__name__)
        result = compile_extra(typing, target, function, arguments, None, flags, {}, library)
        target.insert_user_function((function, arguments), result.fndesc, [library])
        return result.signature

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            return None if keywords else translate(arguments)

        def get_impl_key(self, signature: Any) -> Any:
            return function, signature.args

    return types.Function(Call)


class _InnerLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OuterLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()
