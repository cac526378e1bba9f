"""Numba functions of which each thread takes a share. They are called through a pointer, without the GIL."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from engine.plan.jit import entry, inner

FAILURE = "A share of a compiled kernel raised an exception. That is a fault in dgnn-workbench."
_SHARE = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t] * 2)  # the arguments' address, a share → it failed


def specialise(spreader: Callable[..., None], function: Callable[..., None], **options: Any) -> Any:
    """An entry that runs `spreader`, whose global `_work` is then `function`."""
    # Its own globals, since Numba's cache would take a closure's function for another in each process.
    kernel = FunctionType(spreader.__code__, spreader.__globals__ | {"_work": inner(**options)(function)})
    kernel.__module__, kernel.__name__ = function.__module__, function.__name__
    kernel.__qualname__, kernel.__doc__ = f"{function.__name__}_in_shares", function.__doc__
    return entry(**options)(kernel)


@intrinsic
def bind(typing: Any, work: Any, arguments: Any) -> Any:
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
        status, _ = context.call_internal_no_propagate(inside, compiled.fndesc, signature, [share, *given])
        inside.ret(inside.zext(status.is_error, cgutils.intp_t))
        addresses = [builder.ptrtoint(each, cgutils.intp_t) for each in (function, stored)]
        return context.make_tuple(builder, own.return_type, addresses)

    return types.UniTuple(types.intp, 2)(work, arguments), build


@intrinsic
def call_share(_: Any, function: Any, address: Any, share: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _SHARE.as_pointer()), values[1:])

    return types.intp(types.intp, types.intp, types.intp), build
