"""Building an ONNX graph from expressions that read like NumPy's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

type Operand = Tensor | ArrayLike

# The names of the input and the outputs come from users, so internal names have a prefix.
_NAME_PREFIX = "vicinal/"


class Graph:
    """The nodes and constants of a graph. Numbers are float64, as in `predict`.

    Attributes
    ----------
    rejections : list of Tensor
        Boolean tensors of shape (rows, 1), true for a spectrum that a step cannot process.
    """

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.rejections: list[Tensor] = []
        self._outputs_by_expression: dict[str, list[Tensor]] = {}
        self._constants_by_content: dict[tuple[str, tuple[int, ...], bytes], Tensor] = {}

    def add_constant(self, value: ArrayLike, dtype: type = np.float64) -> Tensor:
        array: NDArray[Any] = np.asarray(value, dtype)
        content = repr(array.tolist()).encode() if dtype is object else array.tobytes()
        key = array.dtype.str, array.shape, content
        if key not in self._constants_by_content:
            name = f"{_NAME_PREFIX}constant{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, name))
            self._constants_by_content[key] = Tensor(self, name)
        return self._constants_by_content[key]

    def add_indices(self, indices: ArrayLike) -> Tensor:
        return self.add_constant(indices, np.int64)

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Add a node that has one output."""
        return self.apply_multiple(operator, operands, 1, **attributes)[0]

    def apply_multiple(
        self, operator: str, operands: tuple[Operand, ...], output_count: int, **attributes: Any
    ) -> list[Tensor]:
        """Add a node, unless the graph already computes the same expression."""
        input_names = [
            (item if isinstance(item, Tensor) else self.add_constant(item)).name
            for item in operands
        ]
        expression = repr((operator, input_names, attributes))
        if expression not in self._outputs_by_expression:
            prefix = f"{_NAME_PREFIX}{operator}{len(self.nodes)}"
            names = [f"{prefix}_{index}" for index in range(output_count)]
            self.nodes.append(helper.make_node(operator, input_names, names, **attributes))
            self._outputs_by_expression[expression] = [Tensor(self, name) for name in names]
        return self._outputs_by_expression[expression]

    def add_output(self, tensor: Tensor, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor.name], [name]))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Axis 0 is the spectra, and reductions keep their axis."""

    graph: Graph
    name: str

    # NumPy then leaves ``array * tensor`` to the reflected operators.
    __array_ufunc__ = None

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        return self.graph.apply(operator, self, *operands, **attributes)

    def __add__(self, other: Operand) -> Tensor:
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply("Sub", other)

    def __rsub__(self, other: Operand) -> Tensor:
        return self.graph.apply("Sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.apply("Div", other)

    def __matmul__(self, other: Operand) -> Tensor:
        return self.apply("MatMul", other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.apply("Greater", other)

    def __lt__(self, other: Operand) -> Tensor:
        return self.apply("Less", other)

    def __and__(self, other: Tensor) -> Tensor:
        return self.apply("And", other)

    def __or__(self, other: Tensor) -> Tensor:
        return self.apply("Or", other)

    def __invert__(self) -> Tensor:
        return self.apply("Not")

    __radd__ = __add__
    __rmul__ = __mul__

    def abs(self) -> Tensor:
        return self.apply("Abs")

    def sqrt(self) -> Tensor:
        return self.apply("Sqrt")

    def exp(self) -> Tensor:
        return self.apply("Exp")

    def log(self) -> Tensor:
        return self.apply("Log")

    def square(self) -> Tensor:
        return self * self

    def maximum(self, other: Operand) -> Tensor:
        return self.apply("Max", other)

    def minimum(self, other: Operand) -> Tensor:
        return self.apply("Min", other)

    def sum(self, axis: int = 1) -> Tensor:
        return self._reduce("ReduceSum", axis)

    def mean(self, axis: int = 1) -> Tensor:
        return self._reduce("ReduceMean", axis)

    def max(self, axis: int = 1) -> Tensor:
        return self._reduce("ReduceMax", axis)

    def min(self, axis: int = 1) -> Tensor:
        return self._reduce("ReduceMin", axis)

    def _reduce(self, operator: str, axis: int) -> Tensor:
        return self.apply(operator, self.graph.add_indices([axis]), keepdims=1)

    def take(self, indices: ArrayLike, axis: int = 1) -> Tensor:
        return self.apply("Gather", self.graph.add_indices(indices), axis=axis)

    def reshape(self, *shape: int) -> Tensor:
        """A dimension of 0 keeps that of the input."""
        return self.apply("Reshape", self.graph.add_indices(shape))

    def add_axis(self, axis: int) -> Tensor:
        return self.apply("Unsqueeze", self.graph.add_indices([axis]))

    def find_smallest(self, count: int) -> list[Tensor]:
        """Return the smallest values of each row in ascending order, and their indices."""
        operands = self, self.graph.add_indices([count])
        return self.graph.apply_multiple("TopK", operands, 2, axis=1, largest=0)

    def cast(self, element_type: int = TensorProto.DOUBLE) -> Tensor:
        return self.apply("Cast", to=element_type)

    def select(self, if_true: Operand, if_false: Operand) -> Tensor:
        """Choose elementwise by this boolean tensor."""
        return self.apply("Where", if_true, if_false)

    def softmax(self, axis: int = 1) -> Tensor:
        return self.apply("Softmax", axis=axis)


def concatenate(tensors: list[Tensor], axis: int = 1) -> Tensor:
    return tensors[0].graph.apply("Concat", *tensors, axis=axis)


def compute_squared_distances(points: Tensor, centers: NDArray[Any]) -> Tensor:
    """Return the squared Euclidean distances, (rows, centres)."""
    origin = centers.mean(axis=0)  # the expansion cancels less about the centres' mean
    points = points - origin
    centers = centers - origin
    squares = points.square().sum() + points @ (-2 * centers.T) + np.vecdot(centers, centers)
    return squares.maximum(0.0)
