"""The matrix products of PLS, as loops whose running sums fit the vector registers.

A *lane* is one of up to `LANE_COUNT` vectors that share a pass over the matrix. LLVM's vectoriser
cannot tile a loop for the registers, so these loops are generated as vector instructions. At most
ten running sums are live, which suits the 16 registers of AVX2 and also saturates the FMA units
of AVX-512. LLVM splits the vectors for a processor with narrower registers.

The arrays of a product are 2-D, C-ordered and of one dtype, and may be larger than the part that
is used. Kernels call a product without its first parameter, ``builder``.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from itertools import product
from typing import Any, NamedTuple, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANE_COUNT = 5
# By lane count: the number of running sums of each lane, one register each.
_SUMS_PER_LANE = frozendict({1: 8, 2: 4, 3: 3, 4: 2, 5: 2})
# The rows per call of multiply_and_combine.
FUSED_ROW_COUNT = 4
_Index = ir.IntType(64)
_ElementIndex = ir.IntType(32)


class _Matrix(NamedTuple):
    """Generates the loads and stores of a 2-D array. A scalar is a vector of size 1."""

    builder: ir.IRBuilder
    data: ir.Value
    column_count: ir.Value
    element_type: ir.Type
    element_bytes: int
    register_size: int  # elements per vector register

    def load(self, row: ir.Value, column: ir.Value, size: int) -> ir.Value:
        return self.builder.load(self._get_pointer(row, column, size), align=self.element_bytes)

    def store(self, row: ir.Value, column: ir.Value, vector: ir.Value) -> None:
        pointer = self._get_pointer(row, column, vector.type.count)
        self.builder.store(vector, pointer, align=self.element_bytes)

    def _get_pointer(self, row: ir.Value, column: ir.Value, size: int) -> ir.Value:
        builder = self.builder
        address = builder.gep(self.data, [builder.mul(row, self.column_count)])
        vector_type = ir.VectorType(self.element_type, size)
        return builder.bitcast(builder.gep(address, [column]), vector_type.as_pointer())


class _RunningSum:
    """Generates a vector that starts at zero and accumulates products."""

    def __init__(self, builder: ir.IRBuilder, element_type: ir.Type, size: int) -> None:
        self._builder = builder
        self._variable = cgutils.alloca_once(builder, ir.VectorType(element_type, size), zfill=True)

    def add_product(self, left: ir.Value, right: ir.Value) -> None:
        self._builder.store(_add_product(self._builder, self.load(), left, right), self._variable)

    def load(self) -> ir.Value:
        return self._builder.load(self._variable)


def _add_product(
    builder: ir.IRBuilder, total: ir.Value, left: ir.Value, right: ir.Value
) -> ir.Value:
    flags = ["contract"]  # allows a fused multiply-add, but no reordering
    return builder.fadd(total, builder.fmul(left, right, flags=flags), flags=flags)


def _select_elements(builder: ir.IRBuilder, vector: ir.Value, indices: Sequence[int]) -> ir.Value:
    mask = ir.Constant(ir.VectorType(_ElementIndex, len(indices)), list(indices))
    return builder.shuffle_vector(vector, vector, mask)


def _sum_elements(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    while (half := vector.type.count // 2) > 0:
        lower = _select_elements(builder, vector, range(half))
        upper = _select_elements(builder, vector, range(half, 2 * half))
        vector = builder.fadd(lower, upper)
    return vector


@contextmanager
def _generate_loop(
    builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: int = 1
) -> Iterator[ir.Value]:
    """Generate a loop that LLVM leaves as it is: unrolling would only cost compile time."""
    with cgutils.for_range_slice(builder, start, stop, _Index(step)) as (index, _):
        yield index
        last_block = builder.block
    module = builder.module
    # The first operand of a loop's metadata must be the node itself.
    no_unrolling = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop_id.operands = (loop_id, no_unrolling)
    last_block.terminator.set_metadata("llvm.loop", loop_id)


def _round_down(builder: ir.IRBuilder, value: ir.Value, multiple: int) -> ir.Value:
    return builder.sub(value, builder.urem(value, _Index(multiple)))


def _iterate_lane_counts(builder: ir.IRBuilder, lane_count: ir.Value) -> Iterator[int]:
    """Yield each possible lane count, within a branch that runs only for that count."""
    for count in range(1, LANE_COUNT + 1):
        with builder.if_then(builder.icmp_signed("==", lane_count, _Index(count))):
            yield count


def _get_block_rows(
    builder: ir.IRBuilder, first_row: ir.Value, count: int, stop: ir.Value
) -> list[ir.Value]:
    """Return consecutive rows. From ``stop`` on, the last row is repeated."""
    last_row = builder.sub(stop, _Index(1))
    rows = [builder.add(first_row, _Index(offset)) for offset in range(count)]
    return [builder.select(builder.icmp_signed("<", row, stop), row, last_row) for row in rows]


def _define_product(generate: Callable[..., None]) -> Callable[..., None]:
    """Turn a generator of LLVM IR into a function that kernels call with integers and matrices.

    All calls with one dtype share one LLVM function.
    """

    def define_function(context: Any, module: ir.Module, signature: Any, arguments: Any) -> Any:
        dtype = signature.args[0].dtype
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        name = f"vicinal_{generate.__name__}_{dtype}"
        function = cgutils.get_or_insert_function(module, function_type, name)
        if not function.is_declaration:
            return function
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        builder = ir.IRBuilder(function.append_basic_block())
        _, _, features = context.codegen().magic_tuple()
        element_bytes = dtype.bitwidth // 8
        register_size = (64 if "+avx512f" in features else 32) // element_bytes
        layout = context.get_value_type(dtype), element_bytes, register_size
        values = iter(function.args)
        operands = [
            _Matrix(builder, next(values), next(values), *layout)
            if isinstance(argument_type, types.Array)
            else next(values)
            for argument_type in signature.args
        ]
        generate(builder, *operands)
        builder.ret_void()
        return function

    def generate_call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        arguments = []
        for argument_type, value in zip(signature.args, values, strict=True):
            if isinstance(argument_type, types.Array):
                array = context.make_array(argument_type)(context, builder, value)
                arguments += [array.data, builder.extract_value(array.shape, 1)]
            else:
                arguments.append(value)
        builder.call(define_function(context, builder.module, signature, arguments), arguments)

    @wraps(generate)  # Numba reads its signature, with the builder in place of the typing context
    def resolve_call(_typing_context: Any, *argument_types: Any) -> Any:
        arrays = [argument for argument in argument_types if isinstance(argument, types.Array)]
        if any((a.dtype, a.ndim, a.layout) != (arrays[0].dtype, 2, "C") for a in arrays):
            return None
        parameters = [
            argument if argument in arrays else types.int64 for argument in argument_types
        ]
        return types.void(*parameters), generate_call

    return cast(Callable[..., None], intrinsic(resolve_call))


def _generate_combinations(
    builder: ir.IRBuilder,
    load_values: Callable[[ir.Value, ir.Value, int], ir.Value],
    start: ir.Value,
    stop: ir.Value,
    width: ir.Value,
    factors: _Matrix,
    lane_count: int,
    out: _Matrix,
) -> None:
    """Each tile of columns keeps its sums in registers for all rows. The last tiles are smaller."""
    first_column = _Index(0)
    width = builder.select(builder.icmp_signed("<", start, stop), width, _Index(0))
    for size in (_SUMS_PER_LANE[lane_count] * out.register_size, out.register_size, 1):
        end_column = _round_down(builder, width, size)
        with _generate_loop(builder, first_column, end_column, size) as column:
            sums = [_RunningSum(builder, out.element_type, size) for _ in range(lane_count)]
            with _generate_loop(builder, start, stop) as row:
                values = load_values(row, column, size)
                for lane, total in enumerate(sums):
                    factor = factors.load(_Index(lane), row, 1)
                    total.add_product(values, _select_elements(builder, factor, [0] * size))
            for lane, total in enumerate(sums):
                previous = out.load(_Index(lane), column, size)
                out.store(_Index(lane), column, builder.fadd(previous, total.load()))
        first_column = end_column


@_define_product
def combine_rows(
    builder: ir.IRBuilder,
    matrix: _Matrix,
    start: ir.Value,
    stop: ir.Value,
    width: ir.Value,
    factors: _Matrix,
    lane_count: ir.Value,
    out: _Matrix,
) -> None:
    """out[:lane_count, :width] += factors[:lane_count, start:stop] @ matrix[start:stop, :width]"""
    for count in _iterate_lane_counts(builder, lane_count):
        _generate_combinations(builder, matrix.load, start, stop, width, factors, count, out)


@_define_product
def combine_squares(
    builder: ir.IRBuilder,
    matrix: _Matrix,
    start: ir.Value,
    stop: ir.Value,
    width: ir.Value,
    factors: _Matrix,
    lane_count: ir.Value,
    out: _Matrix,
) -> None:
    """`combine_rows` on the squares of the elements of the matrix."""

    def load_squares(row: ir.Value, column: ir.Value, size: int) -> ir.Value:
        values = matrix.load(row, column, size)
        return builder.fmul(values, values)

    for count in _iterate_lane_counts(builder, lane_count):
        _generate_combinations(builder, load_squares, start, stop, width, factors, count, out)


def _generate_dot_products(
    builder: ir.IRBuilder,
    matrix: _Matrix,
    rows: list[ir.Value],
    width: ir.Value,
    vectors: _Matrix,
    lane_count: int,
    out: _Matrix,
    generate_extra: Callable[[ir.Value, int], None] = lambda column, size: None,
) -> None:
    """The rows share each load of the vectors. ``generate_extra`` extends the loop's body."""
    pairs = list(product(range(lane_count), range(len(rows))))
    results = []
    first_column = _Index(0)
    for size in (matrix.register_size, 1):
        end_column = _round_down(builder, width, size)
        sums = [_RunningSum(builder, matrix.element_type, size) for _ in pairs]
        with _generate_loop(builder, first_column, end_column, size) as column:
            row_values = [matrix.load(row, column, size) for row in rows]
            lane_values = [vectors.load(_Index(lane), column, size) for lane in range(lane_count)]
            for total, (lane, index) in zip(sums, pairs, strict=True):
                total.add_product(row_values[index], lane_values[lane])
            generate_extra(column, size)
        results.append([_sum_elements(builder, total.load()) for total in sums])
        first_column = end_column
    for (lane, index), head, tail in zip(pairs, *results, strict=True):
        out.store(_Index(lane), rows[index], builder.fadd(head, tail))


@_define_product
def multiply_rows(
    builder: ir.IRBuilder,
    matrix: _Matrix,
    start: ir.Value,
    stop: ir.Value,
    width: ir.Value,
    vectors: _Matrix,
    lane_count: ir.Value,
    out: _Matrix,
) -> None:
    """out[:lane_count, start:stop] = vectors[:lane_count, :width] @ matrix[start:stop, :width].T"""
    for count in _iterate_lane_counts(builder, lane_count):
        with _generate_loop(builder, start, stop, _SUMS_PER_LANE[count]) as first_row:
            rows = _get_block_rows(builder, first_row, _SUMS_PER_LANE[count], stop)
            _generate_dot_products(builder, matrix, rows, width, vectors, count, out)


@_define_product
def multiply_and_combine(
    builder: ir.IRBuilder,
    matrix: _Matrix,
    multiplied_start: ir.Value,
    combined_start: ir.Value,
    width: ir.Value,
    vectors: _Matrix,
    factors: _Matrix,
    sums: _Matrix,
) -> None:
    """For one lane: `multiply_rows` into ``factors`` on one block, `combine_rows` on another.

    Each block has `FUSED_ROW_COUNT` rows. The arithmetic on the second, which is in the L1 cache,
    fills the time in which the first is loaded.
    """
    lane = _Index(0)
    offsets = [_Index(offset) for offset in range(FUSED_ROW_COUNT)]
    combined_rows = [builder.add(combined_start, offset) for offset in offsets]
    row_factors = [factors.load(lane, row, 1) for row in combined_rows]

    def generate_combination(column: ir.Value, size: int) -> None:
        total = sums.load(lane, column, size)
        for row, factor in zip(combined_rows, row_factors, strict=True):
            broadcast = _select_elements(builder, factor, [0] * size)
            total = _add_product(builder, total, matrix.load(row, column, size), broadcast)
        sums.store(lane, column, total)

    rows = [builder.add(multiplied_start, offset) for offset in offsets]
    _generate_dot_products(builder, matrix, rows, width, vectors, 1, factors, generate_combination)
