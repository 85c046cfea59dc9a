"""Plots of spectra, models and their validation.

Each function draws on ``ax``, or on a new figure, and returns the Matplotlib axes. Point artists
keep the ids of their samples in ``sample_ids``.
"""

from vicinal.plot._distances import acceptance, distances
from vicinal.plot._double_cv import double_cv_components, double_cv_errors, double_cv_predictions
from vicinal.plot._predictions import (
    confusion,
    image_layer,
    measured_predicted,
    predictions,
    residuals,
)
from vicinal.plot._quality import control_chart, error_differences
from vicinal.plot._samples import neighborhood_sizes, neighbors, scores
from vicinal.plot._selection import (
    bic_path,
    interval_errors,
    interval_steps,
    intervals,
    selection_frequency,
)
from vicinal.plot._tuning import error_curve, member_weights, opc_curve, tuning_grid
from vicinal.plot._wavelengths import coefficients, loadings, spectra, vip

__all__ = [
    "acceptance",
    "bic_path",
    "coefficients",
    "confusion",
    "control_chart",
    "distances",
    "double_cv_components",
    "double_cv_errors",
    "double_cv_predictions",
    "error_curve",
    "error_differences",
    "image_layer",
    "interval_errors",
    "interval_steps",
    "intervals",
    "loadings",
    "measured_predicted",
    "member_weights",
    "neighborhood_sizes",
    "neighbors",
    "opc_curve",
    "predictions",
    "residuals",
    "scores",
    "selection_frequency",
    "spectra",
    "tuning_grid",
    "vip",
]
