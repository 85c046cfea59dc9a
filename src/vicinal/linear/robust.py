"""Partial robust M regression (Serneels, Croux, Filzmoser and Van Espen 2005)."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from vicinal._core.checks import check_choice, check_count, check_library, check_number, parse_scale
from vicinal._core.threads import raise_if_cancelled
from vicinal._core.types import CrossValidationLike, FloatArray, IntArray, TableLike
from vicinal._kernels.pls import PLSModels, fit_pls
from vicinal._kernels.simd import LANE_COUNT
from vicinal.linear._base import LatentRegressor
from vicinal.linear._cross_validated import (
    CrossValidatedRegressor,
    ValidationData,
    predict_each_fold,
)
from vicinal.linear.checks import check_single_target, copy_fitted_columns, get_target_names
from vicinal.linear.medians import (
    CENTER_ESTIMATORS,
    compute_column_median,
    compute_median,
    compute_median_magnitude,
)
from vicinal.linear.pls import build_pls_settings, copy_components
from vicinal.linear.standardization import (
    CONSTANT_COLUMN_TOLERANCE,
    divide_or_zero,
)

# A lower bound on the scale of the Fair function, relative to the largest value.
_MIN_RELATIVE_SCALE = 1e-15
_TYPICAL_ITERATION_COUNT = 5


class _CenteredData(NamedTuple):
    """The robustly centred data and the initial weights, which all component counts share."""

    spectra: FloatArray
    targets: FloatArray
    x_center: FloatArray
    x_scale: FloatArray
    y_center: float
    initial_weights: FloatArray


class _Lane(NamedTuple):
    """The input of one iteration for one component count."""

    component_count: int
    case_weights: FloatArray
    iteration_count: int = 1
    previous_norm: float = np.inf


class _Iteration(NamedTuple):
    """The output of one iteration. The first axis of each array is the lane."""

    models: PLSModels
    coefficients: FloatArray  # on the scores; 0 beyond the lane's component count
    intercepts: FloatArray  # for centred spectra
    coefficient_norms: FloatArray
    residual_weights: FloatArray
    leverage_weights: FloatArray


class _Result(NamedTuple):
    lane: _Lane
    has_converged: bool
    iteration: _Iteration
    lane_index: int


class RobustPLSRegressor(LatentRegressor):
    """PLS that gives little weight to wrong reference values and to outlying spectra.

    SIMPLS is refitted with case weights until the norm of its coefficients converges. It takes one
    target. Models of different sizes are not nested: `predict_path` holds the case weights of
    ``n_components`` fixed, while `RobustPLSRegressorCV` refits every count.

    Parameters
    ----------
    n_components : int, default=2
    fair_constant : float, default=4
        The c of the weight ``1 / (1 + |v| / (c median|v|))**2``. Smaller is more robust.
    center : {"spatial_median", "column_median"}, default="spatial_median"
    scale : bool or "x", default=False
        Divide each column by its median absolute deviation from the centre.
    tol : float, default=0.01
        Stop when the norm of the coefficients on the scores changes by this fraction or less.
    max_iter : int, default=29
        Reaching this many iterations gives a ``ConvergenceWarning``.

    Attributes
    ----------
    case_weights_ : ndarray of shape (samples,)
        From 0 to 1: the product of the next two. Outliers have the smallest.
    residual_weights_, leverage_weights_ : ndarray of shape (samples,)
    n_iter_ : int
    converged_ : bool
    x_mean_ : ndarray of shape (wavelengths,)
        The robust centre. The other attributes are those of `PLSRegressor`; the intercept makes
        the median residual 0.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        fair_constant: float = 4.0,
        center: str = "spatial_median",
        scale: bool | str = False,
        tol: float = 0.01,
        max_iter: int = 29,
    ) -> None:
        self.n_components = n_components
        self.fair_constant = fair_constant
        self.center = center
        self.scale = scale
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: TableLike, y: TableLike) -> Self:  # type: ignore[override]
        """Fit the model on X (samples, wavelengths) and y (samples,)."""
        check_count("n_components", self.n_components, 0)
        self._fit_arrays(check_library(self, X), check_single_target(X, y))
        self.target_names_ = get_target_names(y)
        if not self.converged_:
            warnings.warn(
                f"The case weights did not converge in max_iter={self.max_iter} iterations; raise "
                "max_iter or use fewer components.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _check_parameters(self) -> None:
        check_number("fair_constant", self.fair_constant, exclude_low=True)
        check_choice("center", self.center, CENTER_ESTIMATORS)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)

    def _compute_fair_weights(self, values: FloatArray) -> FloatArray:
        """Apply the Fair function along the last axis."""
        magnitudes = np.abs(values)
        # Most rows may fit exactly, which leaves only rounding error in the median.
        min_scales = _MIN_RELATIVE_SCALE * magnitudes.max(axis=-1)
        scales = np.maximum(compute_median_magnitude(values), min_scales)[..., None]
        return 1 / (1 + divide_or_zero(magnitudes, self.fair_constant * scales)) ** 2

    def _compute_leverage_weights(self, centered_rows: FloatArray) -> FloatArray:
        return self._compute_fair_weights(np.sqrt(np.vecdot(centered_rows, centered_rows)))

    def _center_data(self, X: FloatArray, Y: FloatArray) -> _CenteredData:
        self._check_parameters()
        estimate_center = CENTER_ESTIMATORS[self.center]
        scale_x, _ = parse_scale(self.scale)
        if scale_x:
            x_center = compute_column_median(X)
            x_scale = compute_median_magnitude(X - x_center, axis=0)
            x_scale[x_scale <= CONSTANT_COLUMN_TOLERANCE * np.abs(x_center)] = 0.0
            x_center += x_scale * estimate_center(divide_or_zero(X - x_center, x_scale))
        else:
            x_center = estimate_center(X)
            x_scale = np.ones(X.shape[1])
        y_center = float(np.median(Y))
        spectra = divide_or_zero(X - x_center, x_scale)
        targets = Y[:, 0] - y_center
        weights = self._compute_leverage_weights(spectra) * self._compute_fair_weights(targets)
        return _CenteredData(spectra, targets, x_center, x_scale, y_center, weights)

    def _run_iteration(
        self, data: _CenteredData, case_weights: FloatArray, component_counts: IntArray
    ) -> _Iteration:
        """Fit one model per row of ``case_weights``, each in a kernel lane, and reweight."""
        settings = build_pls_settings(False, "simpls")._replace(center=False)
        max_count = int(component_counts.max())
        models = fit_pls(data.spectra, data.targets[:, None], case_weights, max_count, settings)
        is_used = np.arange(max_count) < component_counts[:, None]
        coefficients = models.y_loadings[:, :, 0] * is_used
        total_weights = case_weights.sum(axis=1, keepdims=True)
        score_norms = np.sqrt(models.score_variances * total_weights) * is_used

        residuals = data.targets - np.vecmat(coefficients, models.scores)
        median_residuals = compute_median(residuals)
        unit_scores = (models.scores * divide_or_zero(1.0, score_norms)[:, :, None]).mT
        centered_scores = unit_scores - CENTER_ESTIMATORS[self.center](unit_scores)[:, None]
        return _Iteration(
            models=models,
            coefficients=coefficients,
            intercepts=data.y_center + median_residuals,
            coefficient_norms=np.linalg.norm(coefficients * score_norms, axis=1),
            residual_weights=self._compute_fair_weights(residuals - median_residuals[:, None]),
            leverage_weights=self._compute_leverage_weights(centered_scores),
        )

    def _fit_until_convergence(
        self, data: _CenteredData, component_counts: Iterable[int]
    ) -> Iterator[_Result]:
        """Yield the final fit of each count. A lane that finishes takes the next count."""
        pending = (_Lane(count, data.initial_weights) for count in component_counts)
        lanes = list(islice(pending, LANE_COUNT))
        while lanes:
            raise_if_cancelled()
            iteration = self._run_iteration(
                data,
                np.array([lane.case_weights for lane in lanes]),
                np.array([lane.component_count for lane in lanes]),
            )
            case_weights = iteration.residual_weights * iteration.leverage_weights
            next_lanes: list[_Lane] = []
            for index, lane in enumerate(lanes):
                norm = iteration.coefficient_norms[index]
                has_converged = bool(abs(norm - lane.previous_norm) <= self.tol * norm)
                if has_converged or lane.iteration_count == self.max_iter:
                    yield _Result(lane, has_converged, iteration, index)
                    next_lanes += islice(pending, 1)
                else:
                    next_lanes.append(
                        _Lane(
                            lane.component_count,
                            case_weights[index],
                            lane.iteration_count + 1,
                            norm,
                        )
                    )
            lanes = next_lanes

    def _fit_components(
        self, X: FloatArray, Y: FloatArray, weights: FloatArray | None, component_count: int
    ) -> None:
        data = self._center_data(X, Y)
        lane, self.converged_, iteration, _ = next(
            self._fit_until_convergence(data, [component_count])
        )
        copy_components(iteration.models, self)
        self.n_iter_ = lane.iteration_count
        self.sample_weight_ = lane.case_weights / lane.case_weights.sum()
        self.residual_weights_ = iteration.residual_weights[0]
        self.leverage_weights_ = iteration.leverage_weights[0]
        self.case_weights_ = self.residual_weights_ * self.leverage_weights_
        self.x_mean_ = data.x_center
        self.x_scale_ = data.x_scale
        self.x_variance_ = np.average(data.spectra**2, axis=0, weights=self.sample_weight_)
        self.y_mean_ = iteration.intercepts
        self.y_scale_ = np.ones(1)

    def _predict_refitted_path(
        self, X: FloatArray, Y: FloatArray, queries: FloatArray
    ) -> FloatArray:
        """Return predictions (queries, 1 + n_components, 1), each count with its own weights."""
        data = self._center_data(X, Y)
        queries = divide_or_zero(queries - data.x_center, data.x_scale)
        if X.shape[1] > 2 * (len(X) + len(queries)):
            # A basis of the span of all rows has fewer columns, and gives the same predictions.
            triangle = np.linalg.qr(np.vstack([data.spectra, queries]).T, mode="r")
            rotated = np.transpose(triangle).copy()
            data = data._replace(spectra=rotated[: len(X)])
            queries = rotated[len(X) :]
        path = np.full((len(queries), 1 + self.n_components, 1), data.y_center)
        counts = range(self.n_components, 0, -1)
        for lane, _, iteration, index in self._fit_until_convergence(data, counts):
            coefficients = iteration.coefficients[index] @ iteration.models.rotations[index]
            path[:, lane.component_count, 0] = iteration.intercepts[index] + queries @ coefficients
        return path

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


class RobustPLSRegressorCV(CrossValidatedRegressor[RobustPLSRegressor]):
    """Robust PLS whose number of components is chosen by validation.

    Parameters
    ----------
    trim : float, default=0.2
        This fraction of the largest held-out errors is winsorised before the rule is applied, so
        that outliers do not determine the count. ``press_`` and ``rmsecv_`` use the raw errors.
    fair_constant, center, scale, tol, max_iter
        As in `RobustPLSRegressor`.
    max_components, cv, component_rule, se_factor, n_jobs
        As in `PLSRegressorCV`.

    Attributes
    ----------
    trimmed_rmsecv_ : ndarray of shape (1 + max_components_,)
        The curve of the winsorised errors. The others are those of `PLSRegressorCV`, without
        ``full_estimator_``.
    """

    def __init__(
        self,
        max_components: int = 20,
        *,
        cv: CrossValidationLike = 10,
        component_rule: str = "minimum",
        se_factor: float = 1.0,
        trim: float = 0.2,
        fair_constant: float = 4.0,
        center: str = "spatial_median",
        scale: bool | str = False,
        tol: float = 0.01,
        max_iter: int = 29,
        n_jobs: int | None = None,
    ) -> None:
        self.max_components = max_components
        self.cv = cv
        self.component_rule = component_rule
        self.se_factor = se_factor
        self.trim = trim
        self.fair_constant = fair_constant
        self.center = center
        self.scale = scale
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(  # type: ignore[override]
        self, X: TableLike, y: TableLike, groups: TableLike | None = None
    ) -> Self:
        """Fit as `PLSRegressorCV` does, on one target. The model computes its own weights."""
        check_number("trim", self.trim, 0, 0.5)
        return super().fit(X, y, groups)

    def _create_model(self, component_count: int) -> RobustPLSRegressor:
        return RobustPLSRegressor(
            component_count,
            fair_constant=self.fair_constant,
            center=self.center,
            scale=self.scale,
            tol=self.tol,
            max_iter=self.max_iter,
        )

    def _predict_held_out(self, data: ValidationData) -> FloatArray:
        def predict_fold(train: IntArray, test: IntArray) -> FloatArray:
            model = self._create_model(self.max_components_)
            return model._predict_refitted_path(data.X[train], data.Y[train], data.X[test])

        fold_cost = _TYPICAL_ITERATION_COUNT * data.X.size * self.max_components_**2
        return predict_each_fold(predict_fold, data.folds, fold_cost)

    def _predict_training_path(self, data: ValidationData, y: FloatArray) -> FloatArray:
        model = self._create_model(self.max_components_)
        return model._predict_refitted_path(data.X, data.Y, data.X)

    def _transform_errors(self, errors: FloatArray, data: ValidationData) -> FloatArray:
        limit = np.quantile(np.abs(errors), 1 - self.trim, axis=0)
        winsorized = np.clip(errors, -limit, limit)
        self.trimmed_rmsecv_ = np.sqrt((winsorized**2).mean(axis=(0, 2)))
        self.cv_results_["trimmed_rmsecv"] = self.trimmed_rmsecv_
        return winsorized

    def _fit_final_model(self, data: ValidationData, y: FloatArray) -> RobustPLSRegressor:
        model = self._create_model(self.n_components_).fit(data.X, y)
        copy_fitted_columns(self, model)
        self.n_iter_ = model.n_iter_
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
