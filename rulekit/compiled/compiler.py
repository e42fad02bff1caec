"""numba's compiler, with less work for LLVM.

numba optimises each function and makes machine code for it, then does both again inside each caller, and inside theirs.
Here that happens once, in the kernel that Python calls.
"""

import dis
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, config
from numba.core.environment import lookup_environment


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _library_for(function, state.flags)(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # numba's many small objects would set off collections that free little
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a kernel that Python calls, with a copy of all that it calls in turn."""

    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module include these."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for variable in self._environments():
            variable.linkage = "linkonce_any"  # so unused ones go, and loading need not import their modules
        self._run_passes()
        for variable in self._environments():
            variable.linkage = "common"

    def _run_passes(self) -> None:
        super()._optimize_final_module()

    def _finalize_specific(self) -> None:
        super()._finalize_specific()
        for variable in self._environments():
            self._codegen.set_env(variable.name, lookup_environment(variable.name))

    def _environments(self) -> Iterator[Any]:
        """numba gives each function a variable that points to its Python objects. Few use it."""
        return (each for each in self._final_module.global_variables if lookup_environment(each.name) is not None)


class _LeanLibrary(_Library):
    def _run_passes(self) -> None:
        """numba's own, without the first round, which serves to prune reference counts."""
        tuning = llvm.create_pipeline_tuning_options(speed_level=int(config.OPT))
        tuning.loop_vectorization, tuning.slp_vectorization = bool(config.LOOP_VECTORIZE), bool(config.SLP_VECTORIZE)
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _InnerLibrary(_Library):
    """The code of a kernel that only others call. It stays as numba wrote it, for them to link in."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0  # there is no machine code

    @property
    def codegen(self) -> Any:
        """numba asks for this only to set the environment, which each caller does for its own copy."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class _InnerLoopLibrary(_InnerLibrary):
    """LLVM would copy a short loop into each caller, and then vectorise and unroll every copy."""

    def add_ir_module(self, ir_module: Any) -> None:
        """Once a module is parsed, an older llvmlite would put the attribute on the function's result."""
        for function in ir_module.functions:
            if not function.is_declaration and function.linkage in ("", "external"):  # not one of numba's helpers
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)


def _library_for(function: Any, flags: Any) -> type[_Library]:
    if not flags.no_cpython_wrapper:
        return _Library if flags.nrt else _LeanLibrary
    has_loop = any("JUMP_BACKWARD" in instruction.opname for instruction in dis.get_instructions(function))
    return _InnerLoopLibrary if has_loop and not flags.forceinline else _InnerLibrary
