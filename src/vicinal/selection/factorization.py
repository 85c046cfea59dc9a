"""A least-squares factorisation that is updated as columns enter and leave the model."""

import numpy as np
from scipy.linalg import blas, solve_triangular

from vicinal._core.types import FloatArray
from vicinal.linear.standardization import sum_column_squares, sum_row_squares

# A column whose residual is below this fraction of its sum of squares is collinear.
_COLLINEARITY_TOLERANCE = 1e-14
# Above this ratio of rows to columns, the R of a QR decomposition replaces the rows.
_MIN_QR_ASPECT_RATIO = 4


class UpdatableLeastSquares:
    """``[X y] = basis.T @ coordinates + residuals``, where the basis spans the selected columns.

    An update changes one basis vector, so it costs one pass over the data. One further pass
    scores all candidates.
    """

    def __init__(self, data: FloatArray) -> None:
        """``data`` is the centred X, with the centred y as its last column."""
        is_tall = len(data) > _MIN_QR_ASPECT_RATIO * data.shape[1]
        self.selected_columns: list[int] = []
        self._residuals = np.asfortranarray(np.linalg.qr(data, mode="r") if is_tall else data)
        self._basis = np.empty((0, len(self._residuals)))
        self._coordinates = np.empty((0, data.shape[1]))
        self._column_squares = sum_column_squares(self._residuals)[:-1]

    @property
    def rss(self) -> float:
        """The residual sum of squares of y."""
        return float(self._residuals[:, -1] @ self._residuals[:, -1])

    def compute_coefficients(self) -> FloatArray:
        """Return the coefficients, in the order of ``selected_columns``."""
        triangle = self._coordinates[:, self.selected_columns]
        return solve_triangular(triangle, self._coordinates[:, -1])

    def compute_candidate_rss(self, *, can_add: bool, can_remove: bool) -> FloatArray:
        """Return the RSS after adding or removing each column; inf where that is not allowed."""
        candidate_rss = np.full(len(self._column_squares), np.inf)
        if can_add:
            x_residuals = self._residuals[:, :-1]
            residual_squares = sum_column_squares(x_residuals)
            cross_products = self._residuals[:, -1] @ x_residuals
            is_independent = residual_squares > _COLLINEARITY_TOLERANCE * self._column_squares
            reductions = cross_products[is_independent] ** 2 / residual_squares[is_independent]
            candidate_rss[is_independent] = self.rss - reductions
            candidate_rss[self.selected_columns] = np.inf
        if can_remove:
            triangle = self._coordinates[:, self.selected_columns]
            inverse = solve_triangular(triangle, np.eye(len(triangle)))
            increases = self.compute_coefficients() ** 2 / sum_row_squares(inverse)
            candidate_rss[self.selected_columns] = self.rss + increases
        return candidate_rss

    def add_column(self, column: int) -> None:
        residual = self._residuals[:, column]
        direction = residual - self._basis @ residual @ self._basis  # reorthogonalisation
        direction /= np.linalg.norm(direction)
        coordinates = direction @ self._residuals
        self._update_residuals(-1.0, direction, coordinates)
        self._basis = np.vstack([self._basis, direction])
        self._coordinates = np.vstack([self._coordinates, coordinates])
        self.selected_columns.append(column)

    def remove_column(self, column: int) -> None:
        """Rotate the basis until the other columns do not use its last vector, and drop that."""
        self.selected_columns.remove(column)
        rotation = np.linalg.qr(self._coordinates[:, self.selected_columns], mode="complete").Q.T
        basis = rotation @ self._basis
        coordinates = rotation @ self._coordinates
        self._update_residuals(1.0, basis[-1], coordinates[-1])
        self._basis = basis[:-1]
        self._coordinates = coordinates[:-1]

    def _update_residuals(self, sign: float, left: FloatArray, right: FloatArray) -> None:
        """Add ``sign * outer(left, right)`` in place."""
        self._residuals = blas.dger(sign, left, right, a=self._residuals, overwrite_a=True)
