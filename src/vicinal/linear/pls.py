"""Partial least squares regression."""

import numpy as np

from vicinal._core.checks import check_choice, parse_scale
from vicinal._core.types import CrossValidationLike, FloatArray
from vicinal._kernels.pls import ALGORITHMS, PLSModels, PLSSettings, fit_pls
from vicinal.linear._base import LatentRegressor
from vicinal.linear._cross_validated import CrossValidatedRegressor, ValidationData
from vicinal.linear.held_out import predict_held_out_paths
from vicinal.linear.standardization import divide_or_zero


def build_pls_settings(scale: bool | str, algorithm: str = "kernel") -> PLSSettings:
    """Validate the parameters that every PLS estimator has, and convert them for the kernel."""
    check_choice("algorithm", algorithm, ALGORITHMS)
    return PLSSettings(ALGORITHMS.index(algorithm), *parse_scale(scale))


def copy_components(models: PLSModels, estimator: LatentRegressor) -> None:
    """Set the components of ``estimator``, one per column, from the kernel's first lane."""
    rank = models.rank[0]
    estimator.x_rotations_ = models.rotations[0, :rank].T
    estimator.x_loadings_ = models.loadings[0, :rank].T
    estimator.y_loadings_ = models.y_loadings[0, :rank].T
    estimator.x_scores_ = models.scores[0, :rank].T
    estimator.score_variances_ = models.score_variances[0, :rank]


class PLSRegressor(LatentRegressor):
    """Partial least squares for one or several targets. One fit gives every component count.

    Parameters
    ----------
    n_components : int, default=2
        Fitting stops earlier at the numerical rank. 0 predicts the mean.
    scale : bool or "x", default=False
        True divides the columns of X and Y by their standard deviations (weighted, divisor n);
        ``"x"`` scales X alone. Both are always centred.
    algorithm : {"kernel", "simpls", "modified"}, default="kernel"
        ``"kernel"`` (Dayal and MacGregor 1997) gives the NIPALS model. ``"simpls"`` (de Jong 1993)
        predicts the same for one target. ``"modified"`` (Shenk and Westerhaus 1991) builds the
        weights from correlations.

    Attributes
    ----------
    coef_ : ndarray of shape (wavelengths,) or (targets, wavelengths)
    intercept_ : float or ndarray of shape (targets,)
        ``X @ coef_.T + intercept_`` is the prediction, in raw units.
    n_components_ : int
        The number of components fitted, at most the numerical rank.
    x_mean_, x_scale_, y_mean_, y_scale_ : ndarray
        The centring and scaling. With ``scale``, a constant column has scale 0 and is ignored.
    x_weights_, x_rotations_, x_loadings_ : ndarray of shape (wavelengths, components)
        W, R and P. The scores are the centred and scaled spectra times R.
    y_weights_, y_loadings_ : ndarray of shape (targets, components)
    x_scores_, y_scores_ : ndarray of shape (samples, components)
    score_variances_ : ndarray of shape (components,)
        Weighted, with divisor n.
    x_explained_variance_ratio_, y_explained_variance_ratio_ : ndarray of shape (components,)
    vip_, vip_by_target_, selectivity_ratio_ : ndarray
        Importance of each wavelength. VIP uses the algorithm's own weights, so it differs between
        ``"kernel"`` and ``"simpls"`` even for one target.
    y_fit_, sample_weight_ : ndarray
        The training targets, and their weights divided by their sum (None if equal).
    wavelengths_ : ndarray of shape (wavelengths,) or None
    target_names_ : list of str or None
        The names of y, if it is a named Series or a DataFrame.

    Examples
    --------
    >>> X = np.array([[0.0, 1], [1, 0], [2, 2], [3, 1]])
    >>> model = PLSRegressor(2).fit(X, X @ [2, -1] + 5)
    >>> model.coef_.round(6), round(model.intercept_, 6)
    (array([ 2., -1.]), 5.0)
    """

    def __init__(
        self, n_components: int = 2, *, scale: bool | str = False, algorithm: str = "kernel"
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.algorithm = algorithm

    def _fit_components(
        self, X: FloatArray, Y: FloatArray, weights: FloatArray | None, component_count: int
    ) -> None:
        settings = build_pls_settings(self.scale, self.algorithm)
        models = fit_pls(X, Y, weights, component_count, settings)
        copy_components(models, self)
        self.x_mean_ = models.x_mean[0]
        self.x_scale_ = divide_or_zero(1.0, models.x_gain[0])
        self.x_variance_ = models.x_variance[0]
        self.y_mean_ = models.y_mean[0]
        self.y_scale_ = models.y_scale[0]

    @property
    def x_weights_(self) -> FloatArray:
        """The weights of X, each of length 1: (wavelengths, components)."""
        if self.algorithm == "simpls":
            return super().x_weights_
        # R = W (P'W)^-1 with P'W upper triangular, so W is the Q of the QR decomposition of R.
        basis, triangle = np.linalg.qr(self.x_rotations_)
        return basis * np.sign(triangle.diagonal())


class CrossValidatedPLSMixin:
    """The parameters and the held-out predictions of PLS, for regression and classification."""

    max_components_: int

    def __init__(
        self,
        max_components: int = 20,
        *,
        cv: CrossValidationLike = 10,
        component_rule: str = "minimum",
        se_factor: float = 1.0,
        scale: bool | str = False,
        algorithm: str = "kernel",
        n_jobs: int | None = None,
    ) -> None:
        self.max_components = max_components
        self.cv = cv
        self.component_rule = component_rule
        self.se_factor = se_factor
        self.scale = scale
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def _predict_held_out(self, data: ValidationData) -> FloatArray:
        settings = build_pls_settings(self.scale, self.algorithm)
        return predict_held_out_paths(
            data.X, data.Y, data.folds, self.max_components_, settings, data.weights
        )


class PLSRegressorCV(CrossValidatedPLSMixin, CrossValidatedRegressor[PLSRegressor]):
    """PLS whose number of components is chosen by validation.

    The errors below selected the count, so they are slightly optimistic. For an unbiased
    estimate, see `vicinal.validation.double_cv`.

    Parameters
    ----------
    max_components : int, default=20
    cv : int, "loo", splitter, list of (train, test) or fold labels, default=10
        A count gives venetian blinds over the rows ranked by y, with groups and replicates kept
        together. With fewer than 10 samples or groups, the default is one fold for each.
        `vicinal.scoring.HoldOut` gives a test set. Means and scales are refitted per fold.
    component_rule : str, default="minimum"
        See `vicinal.scoring.choose_components`. Several targets are scored by their total PRESS,
        each over its variance if ``scale`` is True.
    se_factor : float, default=1
        The number of standard errors for the rule ``"standard_error"``.
    scale, algorithm
        As in `PLSRegressor`.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    n_components_ : int
        The chosen count. 0 predicts the mean.
    max_components_ : int
        The largest count tried: at most the columns, and the smallest training set less one.
    press_, rmsecv_, rmsec_ : ndarray of shape (1 + max_components_[, targets])
        From 0 components. RMSEC has no correction for degrees of freedom.
    mean_press_, mean_rmsecv_, mean_rmsec_ : ndarray of shape (1 + max_components_,)
        Averaged over the targets; for the last two, the root of the mean square.
    cv_results_ : dict
        The averaged curves, ready for a DataFrame.
    cv_predictions_ : ndarray, shaped like y
        Held-out predictions with ``n_components_``; NaN for rows that were never held out.
    beats_mean_ : bool
        False, with a `NoSkillWarning`, unless the lowest error is significantly below that of 0
        components (see `vicinal.scoring.skill_test`).
    best_estimator_, full_estimator_ : PLSRegressor
        Fitted on all rows with ``n_components_`` and with ``max_components_``.
    best_params_, best_score_ : dict, float
        The chosen count and its negative RMSECV.
    coef_, intercept_, target_names_
        Those of ``best_estimator_``.
    """

    def _create_model(self, component_count: int) -> PLSRegressor:
        return PLSRegressor(component_count, scale=self.scale, algorithm=self.algorithm)
