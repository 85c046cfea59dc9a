"""In-place vector operations. NumPy's own would allocate, and take long to compile."""

from vicinal._core.types import FloatArray
from vicinal._kernels.compilation import subkernel


@subkernel
def compute_dot(left: FloatArray, right: FloatArray) -> float:
    """Return the dot product over the length of ``left``."""
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@subkernel
def add_scaled(target: FloatArray, factor: float, source: FloatArray) -> None:
    """target += factor * source, over the length of ``target``."""
    for j in range(len(target)):
        target[j] += factor * source[j]


@subkernel
def scale_vector(target: FloatArray, factor: float) -> None:
    for j in range(len(target)):
        target[j] *= factor


@subkernel
def fill_vector(target: FloatArray, value: float) -> None:
    for j in range(len(target)):
        target[j] = value


@subkernel
def compute_weighted_dot(left: FloatArray, right: FloatArray, weights: FloatArray) -> float:
    """Return the sum of the products of all three, over the length of ``left``."""
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j] * weights[j]
    return total


@subkernel
def subtract_symmetric_product(matrix: FloatArray, left: FloatArray, right: FloatArray) -> None:
    """matrix -= left right' + right left', over the length of ``left``."""
    for i in range(len(left)):
        for j in range(len(left)):
            matrix[i, j] -= left[i] * right[j] + right[i] * left[j]


@subkernel
def multiply_elements(left: FloatArray, right: FloatArray, out: FloatArray) -> None:
    for i in range(len(out)):
        out[i] = left[i] * right[i]
