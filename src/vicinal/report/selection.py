"""The report on interval selection."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from sklearn.pipeline import Pipeline

from vicinal import plot
from vicinal.io import Spectra
from vicinal.plot._spectral_axis import get_spectral_axis
from vicinal.preprocessing import describe_steps
from vicinal.report.charts import build_regression_charts, build_spectra_charts
from vicinal.report.data import build_data_section
from vicinal.report.formatting import format_list, format_number, format_settings
from vicinal.report.page import Report
from vicinal.report.provenance import build_provenance_section
from vicinal.report.sections import Chart, Section
from vicinal.selection import IntervalPLS, SelectionAssessment
from vicinal.validation.refitting import get_final_step

_HEADERS = {
    "first_wavelength": "from",
    "last_wavelength": "to",
    "n_components": "components",
    "rmse": "RMSE",
    "r2": "R2",
}


def selection_report(
    model: IntervalPLS | Pipeline,
    assessment: SelectionAssessment,
    spectra: Spectra,
    targets: Sequence[str] | str,
    *,
    command: str | None = None,
) -> Report:
    """Report on an interval search.

    Parameters
    ----------
    model : IntervalPLS, or a Pipeline that ends in one
        Fitted on ``spectra``.
    assessment : SelectionAssessment
        From `vicinal.selection.validate_selection`, on the same rows.
    spectra : Spectra
    targets : str or list of str
    command : str, optional
        The command line, for the provenance section.
    """
    selector = get_final_step(model)
    preprocessing = [step for _, step in model.steps[:-1]] if isinstance(model, Pipeline) else []
    target_names = [targets] if isinstance(targets, str) else list(targets)
    unit = spectra.axis_unit

    data = build_data_section(spectra)
    data.charts = build_spectra_charts(
        spectra.X, len(spectra), unit, spectra.signal, [preprocessing]
    )
    intervals = build_intervals_section(selector, assessment)
    axis_label = get_spectral_axis(selector, unit).label
    intervals.charts = [
        Chart(
            "The error of each interval alone, with its number of components.",
            partial(plot.intervals, selector, unit=unit),
        ),
        Chart(
            "The fraction of the outer folds that selected each interval.",
            partial(plot.selection_frequency, assessment, label=axis_label),
        ),
    ]
    steps = build_steps_section(selector)
    steps.charts = [
        Chart("The error after each step.", partial(plot.interval_steps, selector)),
        Chart("The final model and the global one.", partial(plot.interval_errors, selector)),
    ]
    provenance = {
        "Command": command,
        "Preprocessing": describe_steps(preprocessing),
        "Search": format_settings(selector.get_params()),
    }
    sections = [
        build_selection_verdict(selector, assessment),
        _build_outer_folds_section(assessment, spectra.X.index, target_names),
        intervals,
        steps,
        data,
        build_provenance_section(provenance, spectra.sources),
    ]
    return Report(f"Interval selection for {format_list(target_names)}", sections)


def build_selection_verdict(selector: IntervalPLS, assessment: SelectionAssessment) -> Section:
    ranges = ", ".join(f"{first:g} to {last:g}" for first, last in selector.selected_ranges_)
    if selector.wavelengths_ is None:
        ranges = f"columns {ranges}"
    section = Section("Verdict")
    section.paragraphs = [
        assessment.verdict,
        f"The search kept {len(selector.selected_intervals_)} of "
        f"{len(selector.interval_scores_)} intervals: {ranges}.",
        f"Its own RMSE, {format_number(selector.rmse_)}, guided the search and is optimistic. The "
        "errors below are from samples that were held out of the search.",
    ]
    errors = {
        "RMSE": [assessment.rmse, assessment.full_rmse],
        "R2": [assessment.r2, assessment.full_r2],
    }
    section.tables = [pd.DataFrame(errors, pd.Index(["selection", "full spectrum"], name="model"))]
    if unstable_intervals := assessment.find_unstable_intervals(selector):
        section.warnings.append(
            "Selected, but in fewer than half of the outer folds: interval "
            f"{format_list(unstable_intervals, 20)}."
        )
    return section


def build_steps_section(selector: IntervalPLS) -> Section:
    step_numbers = pd.RangeIndex(1, len(selector.steps_) + 1, name="step")
    verb = "adds" if selector.direction == "forward" else "removes"
    table = _format_interval_table(selector.steps_.set_axis(step_numbers))
    return Section("Steps", [f"Each step {verb} one interval."], tables=[table])


def build_intervals_section(selector: IntervalPLS, assessment: SelectionAssessment) -> Section:
    return Section(
        "Intervals",
        [
            "Each interval alone, numbered from 0. The frequency is the fraction of the outer "
            "folds that selected it."
        ],
        tables=[_format_interval_table(assessment.tabulate_intervals(selector))],
    )


def _format_interval_table(table: pd.DataFrame) -> pd.DataFrame:
    limits = {key: table[key].map("{:g}".format) for key in ("first_wavelength", "last_wavelength")}
    return table.assign(**limits).drop(columns=["start", "stop"]).rename(columns=_HEADERS)


def _build_outer_folds_section(
    assessment: SelectionAssessment, ids: pd.Index, target_names: Sequence[str]
) -> Section:
    section = Section("Predictions in the outer folds")
    measured = assessment.measured.reshape(len(ids), -1)
    predicted = assessment.predictions[0].reshape(measured.shape)
    for index, name in enumerate(target_names):
        section.charts += build_regression_charts(
            pd.Series(measured[:, index], ids, name=name), predicted[:, index]
        )
    return section
