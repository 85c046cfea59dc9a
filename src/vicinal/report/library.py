"""Sections on the library of a calibration: its content, its spectra and its score space."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from vicinal import plot
from vicinal.calibration import Calibration, ClassificationTarget, TargetModel
from vicinal.model.protocols import Transformer
from vicinal.preprocessing import parse_steps
from vicinal.report.charts import (
    MAX_SPECTRA,
    Role,
    assign_roles,
    build_spectra_charts,
    style_by_role,
    subsample_rows,
)
from vicinal.report.data import describe_predictors, describe_sample_count
from vicinal.report.formatting import format_count, format_file_names, format_list
from vicinal.report.sections import Chart, Section

_MAX_LISTED_CLASSES = 8
# Joins the recipes of an ensemble member that has several.
_RECIPE_SEPARATOR = " | "


def describe_file_content(calibration: Calibration) -> str:
    """Say what the recipient of the model file would get."""
    if calibration.is_compact:
        return "It contains no spectrum, id or reference value of any single sample."
    spectra = format_count(len(calibration.ids), "spectrum", "spectra")
    return f"It contains the whole library: {spectra} with their ids and reference values."


def build_library_section(calibration: Calibration) -> Section:
    section = Section("Library")
    updates = [entry for entry in calibration.history if entry.action == "update"]
    sources = [*calibration.state.provenance.sources]
    sources += [source for entry in updates for source in entry.sources]
    if sources:
        section.fields["Files"] = format_file_names([source.name for source in sources])
    if (library := calibration.state.library) is not None:
        samples = describe_sample_count(len(library), len(set(library.sample_codes)))
        if library.groups is not None:
            samples += f" in {format_count(len(set(library.groups)), 'group')}"
        section.fields["Samples"] = samples
    else:
        section.fields["Samples"] = "none: this is a compact calibration"
    schema = calibration.instrument
    section.fields["Spectra"] = describe_predictors(schema.columns, schema.axis_unit, schema.signal)
    for name, target in calibration.targets.items():
        section.fields[f"Target {name}"] = _describe_target_values(calibration, target)
    return section


def _describe_target_values(calibration: Calibration, target: TargetModel) -> str:
    text = format_count(target.row_count, "value")
    if isinstance(target, ClassificationTarget):
        text += f" in {len(target.classes)} classes"
        text += f" ({format_list(target.classes, _MAX_LISTED_CLASSES)})"
    elif not calibration.is_compact:
        text += f" from {target.values.min():.4g} to {target.values.max():.4g}"
    if target.left_out:
        text += f"; {format_count(target.left_out, 'row')} left out for lack of a value"
    return text


def build_preprocessing_charts(
    calibration: Calibration, X: pd.DataFrame, total_count: int
) -> list[Chart]:
    """Chart spectra on the library's axis, before and after each target's preprocessing."""
    sample = subsample_rows(X, MAX_SPECTRA)
    step_lists = [_get_display_steps(target, sample) for target in calibration.targets.values()]
    schema = calibration.instrument
    return build_spectra_charts(sample, total_count, schema.axis_unit, schema.signal, step_lists)


def _get_display_steps(target: TargetModel, X: pd.DataFrame) -> Sequence[Transformer]:
    """Return the fitted steps or, for an ensemble, those of its heaviest preprocessed member."""
    if target.model.steps or target.members is None:
        return target.model.steps
    for recipes in target.members["preprocessing"]:
        for steps in filter(None, map(parse_steps, recipes.split(_RECIPE_SEPARATOR))):
            with suppress(ValueError):  # a member accepts a flat spectrum, but SNV rejects it
                make_pipeline(*steps).fit_transform(X)
                return steps
    return []


def build_score_section(calibration: Calibration, new_rows: pd.DataFrame | None = None) -> Section:
    """Chart the library in score space, with the scores, distances and flags of ``new_rows``."""
    tables = [] if calibration.is_compact else [calibration.scores()]
    library_size = sum(map(len, tables))
    if new_rows is None:
        title = "The library in score space"
        is_suspect = np.isin(np.arange(library_size), calibration.suspects["position"])
        roles = assign_roles(is_suspect, Role.SUSPECT)
    else:
        title = "The new samples in score space"
        new_roles = np.where(new_rows["flag"] != "", Role.FLAGGED, Role.NEW)
        roles = np.concatenate([np.full(library_size, Role.LIBRARY), new_roles])
        tables.append(new_rows)
    table = pd.concat([part.filter(["PC1", "PC2", "GH", "residual"]) for part in tables])
    limits = calibration.limits
    score_chart = Chart(
        "The first two principal components, in standard deviations of the library.",
        style_by_role(plot.scores, None, table.filter(["PC1", "PC2"]), roles),
    )
    influence_chart = Chart(
        "Influence plot: the distance within the library's components, and the distance from "
        "them. The values of library samples are cross-validated.",
        style_by_role(
            plot.distances,
            (limits["GH"], limits["residual"]),
            table[["GH", "residual"]],
            roles,
            xlabel="Score distance (GH)",
            ylabel="Orthogonal distance (residual)",
        ),
    )
    return Section(title, charts=[score_chart, influence_chart])
