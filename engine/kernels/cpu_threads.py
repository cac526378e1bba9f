"""Runs a Numba function on several threads, each of which takes a share of the work.

`prange` would optimise a kernel's code three times over, which took a fifth of a first run. So there is one
`prange` for all the kernels, and it calls each through a pointer.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from engine.plan.jit import entry, inner

_SHARE = ir.FunctionType(ir.VoidType(), [cgutils.intp_t] * 2)  # of the arguments' address, and a share
_work: Any = None


def parallel(function: Callable[..., None]) -> Any:
    """Of `function(share, shares, *arguments)`, it makes `kernel(shares, arguments)`."""
    # Its own globals, since Numba's cache would take a closure's function for another in each process.
    kernel = FunctionType(_take_shares.__code__, globals() | {"_work": inner(_nrt=True)(function)})
    kernel.__module__, kernel.__name__ = function.__module__, function.__name__
    kernel.__qualname__ = f"{function.__name__}_in_shares"
    return entry()(kernel)


def _take_shares(shares: int, arguments: tuple[Any, ...]) -> None:
    function, address = _bind(_work, (shares,) + arguments)  # noqa: RUF005 (Numba has no such unpacking)
    if shares == 1:  # which is safe in a forked process too
        _call(function, address, 0)
    else:
        _call_on_threads(function, address, shares)


@entry(parallel=True)
def _call_on_threads(function: int, address: int, shares: int) -> None:
    for share in prange(shares):
        _call(function, address, share)


@intrinsic
def _bind(typing: Any, work: Any, arguments: Any) -> Any:
    """The addresses of a `_SHARE` that calls `work`, and of the arguments, on the caller's stack."""
    signature = typing.resolve_function_type(work, (types.intp, *arguments), {})

    def build(context: Any, builder: Any, own: Any, values: Any) -> Any:
        stored, compiled = (
            cgutils.alloca_once_value(builder, values[1]),
            work.dispatcher.overloads[signature.args],
        )
        function = ir.Function(builder.module, _SHARE, builder.module.get_unique_name("share"))
        function.linkage, (address, share) = "internal", function.args
        inside = ir.IRBuilder(function.append_basic_block())
        given = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, stored.type)))
        context.add_linking_libs([compiled.library])
        context.call_internal_no_propagate(inside, compiled.fndesc, signature, [share, *given])
        inside.ret_void()
        addresses = [builder.ptrtoint(each, cgutils.intp_t) for each in (function, stored)]
        return context.make_tuple(builder, own.return_type, addresses)

    return types.UniTuple(types.intp, 2)(work, arguments), build


@intrinsic
def _call(_: Any, function: Any, address: Any, share: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _SHARE.as_pointer()), values[1:])

    return types.void(types.intp, types.intp, types.intp), build
