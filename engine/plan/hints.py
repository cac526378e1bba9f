"""What compiled code can tell the CPU: the memory that it will read, and the choices not to guess at."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch_at(_: Any, array: Any, at: Any) -> Any:
    """Start loading array[at]. An index out of bounds does no harm."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, arguments[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])  # to read, into L2, as data

    return types.void(array, types.intp), build


@intrinsic
def choose(_: Any, condition: Any, if_so: Any, if_not: Any) -> Any:
    """Without a branch. LLVM turns any other way of writing this into one, where it depends on a load."""

    def build(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), build
