"""Sections on the model of each target, and on how its hyperparameters were chosen."""

from functools import partial

import pandas as pd

from vicinal import plot
from vicinal.calibration import Calibration, RegressionTarget, TargetModel
from vicinal.report.formatting import format_count, format_settings
from vicinal.report.sections import Chart, Section

_MEMBER_HEADERS = {"rmse": "own RMSE", "error_rate": "own error rate"}


def describe_model(target: TargetModel) -> str:
    """Describe a target's model on one line."""
    settings = target.settings
    name = settings.pop("model")
    recipe = settings.pop("preprocess")
    if target.members is not None:
        text = f"an ensemble of {format_count(len(target.members), 'member')}"
    else:
        text = f"{name} ({format_settings(settings)})" if settings else name
    return text if recipe == "none" else f"{text}, after {recipe}"


def build_model_section(target: TargetModel) -> Section:
    """List the chosen hyperparameters, or the members of an ensemble with their weights."""
    settings = target.settings
    section = Section(f"Model of {target.name}")
    section.fields["Model"] = settings.pop("model")
    recipe = settings.pop("preprocess")
    members = target.members
    is_per_member = members is not None and recipe == "none"
    section.fields["Preprocessing"] = "each member's own" if is_per_member else recipe
    if members is not None:
        section.tables.append(members.rename(columns=_MEMBER_HEADERS))
    elif settings:
        section.fields["Chosen"] = format_settings(settings)
    if isinstance(target, RegressionTarget) and target.correction != (0, 1):
        intercept, slope = target.correction
        section.fields["Correction"] = f"{intercept:.4g} + {slope:.4g} x prediction"
    return section


def build_tuning_section(calibration: Calibration, target: TargetModel) -> Section:
    """Extend the model section with the candidates that were compared, and the coefficients."""
    section = build_model_section(target)
    if target.preprocessing_scores is not None:
        section.tables.append(target.preprocessing_scores.rename(columns={"rmse": "RMSE"}))
    if target.tuning is not None and target.members is None:
        section.charts += _build_tuning_charts(target, target.tuning)
    if section.tables or section.charts:
        section.paragraphs.append(
            "The errors in this section were used for model selection, so they are optimistic."
        )
    if isinstance(target, RegressionTarget) and (coefficients := target.coefficients) is not None:
        draw = partial(
            plot.coefficients, coefficients.to_frame().T, unit=calibration.instrument.axis_unit
        )
        section.charts.append(Chart("The regression vector, on the preprocessed spectra.", draw))
    return section


def _build_tuning_charts(target: TargetModel, cv_results: pd.DataFrame) -> list[Chart]:
    if "param_n_neighbors" in cv_results:
        size_parameter = "radius" if "param_radius" in cv_results else "n_neighbors"
        return [
            Chart(
                "The lowest error for each neighbourhood size.",
                partial(plot.tuning_grid, cv_results, size_parameter),
            ),
            Chart(
                "The lowest error for each bandwidth.",
                partial(plot.tuning_grid, cv_results, "bandwidth"),
            ),
        ]
    if "rmsecv" in cv_results:
        component_count = target.hyperparameters.get("n_components")
        draw = partial(plot.error_curve, cv_results, n_components=component_count)
        return [Chart("The error against the number of components.", draw)]
    return []
