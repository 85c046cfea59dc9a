"""Principal component regression."""

import numpy as np

from vicinal._core.checks import parse_scale
from vicinal._core.types import CrossValidationLike, FloatArray, IntArray
from vicinal.linear._base import LatentRegressor
from vicinal.linear._cross_validated import (
    CrossValidatedRegressor,
    ValidationData,
    predict_each_fold,
)
from vicinal.linear.held_out import project_onto_row_space
from vicinal.linear.pca import compute_principal_axes
from vicinal.linear.standardization import divide_or_zero, standardize_columns, sum_column_squares

# A standard deviation below this fraction of the spectra's level is rounding error.
_LEVEL_TOLERANCE = 1e-14


class PCRegressor(LatentRegressor):
    """Least squares on the leading principal components of the spectra.

    Parameters
    ----------
    n_components : int, default=2
        Fitting stops earlier at the numerical rank. 0 predicts the mean.
    scale : bool or "x", default=False
        Divide the columns of X by their standard deviations. Scaling Y would change nothing.

    Attributes
    ----------
    All those of `PLSRegressor`. Weights, rotations and loadings are the principal axes.
    """

    def __init__(self, n_components: int = 2, *, scale: bool | str = False) -> None:
        self.n_components = n_components
        self.scale = scale

    def _fit_components(
        self, X: FloatArray, Y: FloatArray, weights: FloatArray | None, component_count: int
    ) -> None:
        row_count = len(X)
        scale_x, _ = parse_scale(self.scale)
        spectra, self.x_mean_, self.x_scale_ = standardize_columns(X, weights, scale=scale_x)
        targets, self.y_mean_, self.y_scale_ = standardize_columns(Y, weights, scale=False)
        if weights is None:
            weights = np.full(row_count, 1 / row_count)
            weighted_spectra = spectra
        else:
            weighted_spectra = spectra * np.sqrt(row_count * weights)[:, None]

        axes, variances = compute_principal_axes(weighted_spectra, component_count)
        column_noise = _LEVEL_TOLERANCE * divide_or_zero(self.x_mean_, self.x_scale_)
        noise_variances = axes**2 @ column_noise**2
        axes = axes[np.logical_and.accumulate(variances > noise_variances)]

        self.x_rotations_ = self.x_loadings_ = axes.T
        self.x_scores_ = spectra @ axes.T
        self.score_variances_ = weights @ self.x_scores_**2
        self.y_loadings_ = (targets.T * weights) @ self.x_scores_ / self.score_variances_
        self.x_variance_ = sum_column_squares(weighted_spectra) / row_count


class PCRegressorCV(CrossValidatedRegressor[PCRegressor]):
    """Principal component regression whose number of components is chosen by validation.

    The components are recomputed in every fold. Parameters and attributes are those of
    `PLSRegressorCV`, without ``algorithm``.
    """

    def __init__(
        self,
        max_components: int = 20,
        *,
        cv: CrossValidationLike = 10,
        component_rule: str = "minimum",
        se_factor: float = 1.0,
        scale: bool | str = False,
        n_jobs: int | None = None,
    ) -> None:
        self.max_components = max_components
        self.cv = cv
        self.component_rule = component_rule
        self.se_factor = se_factor
        self.scale = scale
        self.n_jobs = n_jobs

    def _create_model(self, component_count: int) -> PCRegressor:
        return PCRegressor(component_count, scale=self.scale)

    def _predict_held_out(self, data: ValidationData) -> FloatArray:
        X = data.X
        scale_x, _ = parse_scale(self.scale)
        if not scale_x and X.shape[1] > 2 * len(X):
            X = project_onto_row_space(X)

        def predict_fold(train: IntArray, test: IntArray) -> FloatArray:
            model = self._create_model(self.max_components_)
            model._fit_arrays(X[train], data.Y[train], data.get_weights(train))
            return model._compute_path(model._compute_scores(X[test]))

        return predict_each_fold(predict_fold, data.folds, fold_cost=X.size * min(X.shape))
