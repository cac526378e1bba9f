"""Has Numba only link a function into its callers.

By itself, it optimises each function and makes machine code of it, and does both again in every caller up to
the kernel, which took a quarter of a first run. There is no public hook for this. If Numba renames these
methods, it only compiles slowly again.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # a copy, which keeps the functions' bodies
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # for which LLVM emits nothing
        super()._finalize_final_module()


class LinkOnly(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, library or _LinkOnlyLibrary(target.codegen(), "linked"), *others)
