"""The table of recipes that automatic model selection tries. None of them learns from the data."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.preprocessing.base import Step
from vicinal.preprocessing.filters import Binning, SavitzkyGolay, compute_savitzky_golay_kernel
from vicinal.preprocessing.scatter import SNV
from vicinal.preprocessing.syntax import DERIVATIVE_SHORTHANDS, describe_steps

# With fewer columns, the mean and the SD of a spectrum carry too much of its information.
MIN_SNV_COLUMNS = 10
# The windows of the table suit spectra of up to this many columns, and grow in proportion beyond.
_REFERENCE_COLUMN_COUNT = 1100
_MIN_WINDOW = 5
_MAX_WINDOW_FRACTION = 1 / 4


class Derivative(NamedTuple):
    """The parameters of a Savitzky-Golay filter."""

    window: int
    degree: int
    deriv: int


@dataclass(frozen=True)
class Recipe:
    """SNV, a derivative, binning and SNV again, each of them optional.

    ``str(recipe)`` is the text that `parse_steps` turns into the same steps.
    """

    snv_before: bool = False
    derivative: Derivative | None = None
    snv_after: bool = False
    edges: str = "nearest"
    bin_size: int = 1

    def __str__(self) -> str:
        return describe_steps(self.make_steps())

    def make_steps(self) -> list[Step]:
        """Return the unfitted steps."""
        steps: list[Step] = []
        if self.snv_before:
            steps.append(SNV())
        if self.derivative is not None:
            steps.append(SavitzkyGolay(*self.derivative, edges=self.edges))
        if self.bin_size > 1:
            steps.append(Binning(self.bin_size))
        if self.snv_after:
            steps.append(SNV())
        return steps

    def adapt(self, column_count: int, bin_size: int) -> Self:
        """Return the recipe with trimmed edges, bins, and a window that suits ``column_count``."""
        derivative = self.derivative
        if derivative is not None:
            scaled_window = derivative.window * max(1, column_count / _REFERENCE_COLUMN_COUNT)
            max_window = max(_MIN_WINDOW, column_count * _MAX_WINDOW_FRACTION)
            odd_window = int(min(scaled_window, max_window)) | 1
            derivative = derivative._replace(window=odd_window)
        return replace(self, derivative=derivative, edges="trim", bin_size=bin_size)

    def compute_kernel(self) -> FloatArray:
        """Return the weights of the derivative and the binning, combined into one filter."""
        kernel = np.full(self.bin_size, 1 / self.bin_size)
        if self.derivative is None:
            return kernel
        return np.convolve(kernel, compute_savitzky_golay_kernel(*self.derivative))


_FIRST_DERIVATIVE = Derivative(*DERIVATIVE_SHORTHANDS["d1"])
_SECOND_DERIVATIVE = Derivative(*DERIVATIVE_SHORTHANDS["d2"])

# The keys are identifiers. Only ``str(recipe)`` is shown to users.
RECIPES = frozendict(
    none=Recipe(),
    snv=Recipe(snv_before=True),
    d1=Recipe(derivative=_FIRST_DERIVATIVE),
    snv_d1=Recipe(snv_before=True, derivative=_FIRST_DERIVATIVE),
    snv_d2=Recipe(snv_before=True, derivative=_SECOND_DERIVATIVE),
    d1_snv=Recipe(derivative=Derivative(7, 2, 1), snv_after=True),
    d2_snv=Recipe(derivative=Derivative(11, 2, 2), snv_after=True),
)
# A single model is cross-validated with each of these. An ensemble uses the whole table.
_SINGLE_MODEL_KEYS = ("none", "snv", "d1", "snv_d1", "snv_d2")


def list_candidate_recipes(
    column_count: int, *, allow_snv: bool, allow_derivatives: bool
) -> list[Recipe]:
    """Return the recipes to compare for a single model on spectra of ``column_count`` columns."""
    candidates = []
    for key in _SINGLE_MODEL_KEYS:
        recipe = RECIPES[key]
        if recipe.snv_before and not (allow_snv and column_count >= MIN_SNV_COLUMNS):
            continue
        derivative = recipe.derivative
        if derivative and not (allow_derivatives and column_count >= 2 * derivative.window):
            continue
        candidates.append(recipe)
    return candidates
