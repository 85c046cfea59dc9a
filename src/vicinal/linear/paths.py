"""Component paths: predictions or errors with 0, 1, 2, ... components along one axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicinal._core.checks import check_choice, check_number
from vicinal._core.types import FloatArray, IntArray
from vicinal.scoring import COMPONENT_RULES, choose_components


def extend_path(path: FloatArray, component_count: int) -> FloatArray:
    """Extend a path along axis 1 to ``component_count``, repeating the entry at the rank."""
    if path.shape[1] == component_count + 1:
        return path
    return path[:, np.minimum(np.arange(component_count + 1), path.shape[1] - 1)]


def pool_targets(errors: FloatArray) -> FloatArray:
    """Reshape (..., rows, 1 + components, targets) to (..., rows x targets, 1 + components)."""
    return errors.swapaxes(-1, -2).reshape(*errors.shape[:-3], -1, errors.shape[-2])


class ComponentRule(NamedTuple):
    """A rule of `vicinal.scoring.choose_components` with its parameters."""

    name: str
    se_factor: float
    allow_zero: bool = True

    def check_parameters(self) -> None:
        check_choice("component_rule", self.name, COMPONENT_RULES)
        check_number("se_factor", self.se_factor)

    def choose_counts(
        self, errors: FloatArray, fold_sizes: Sequence[int]
    ) -> tuple[IntArray, FloatArray]:
        """Return the chosen counts and the RMSE curves of errors (..., rows, 1 + components).

        The rows are the test rows of each fold in order, ``fold_sizes`` of each.
        """
        fold_mse = None
        if self.name == "standard_error":
            fold_starts = np.cumsum(fold_sizes) - fold_sizes
            fold_press = np.add.reduceat(errors**2, fold_starts, axis=-2)
            fold_mse = fold_press / np.array(fold_sizes)[:, None]
        curves = np.sqrt(np.einsum("...ia,...ia->...a", errors, errors) / errors.shape[-2])
        counts = choose_components(
            self.name,
            curves,
            errors=errors,
            fold_mse=fold_mse,
            factor=self.se_factor,
            allow_zero=self.allow_zero,
        )
        return np.asarray(counts), curves
