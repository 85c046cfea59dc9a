"""Scoring predictions against reference values."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc, fdtrc

from vicinal._core.formatting import format_names
from vicinal._core.types import BoolArray, LabelArray
from vicinal.calibration.batches import detect_batch_drift
from vicinal.calibration.inputs import (
    GroupLike,
    SpectraLike,
    read_group_labels,
)
from vicinal.calibration.messages import describe_note, make_drift_note
from vicinal.calibration.references import (
    ReferencedBatch,
    convert_to_error_sds,
    get_ordinary_values,
    predict_referenced_batch,
)
from vicinal.calibration.results import build_table
from vicinal.model.figures import (
    compute_class_figures,
    compute_classification_figures,
    compute_confusion_matrix,
    compute_regression_figures,
)
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.notes import Note, NoteCode, make_note
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget, Target
from vicinal.uncertainty.drift import DriftResult
from vicinal.uncertainty.gross_errors import describe_gross_error, diagnose_values
from vicinal.uncertainty.score_index import ScoreIndex

SIGNIFICANCE_LEVEL = 0.05
# An error is reported as worse than expected if it is both this much larger and significant.
_MIN_ERROR_RATIO = 1.5
_WORSE_ERROR_SIGNIFICANCE_LEVEL = 0.01
_RELATIVE_ROUNDING_ERROR = 1e-6
# NH is 0 for a spectrum of the library, whatever its id has become.
_MAX_DUPLICATE_NH = 1e-8


def _has_intervals(table: pd.DataFrame) -> bool:
    return "low" in table


def _compute_figures(table: pd.DataFrame) -> dict[str, float]:
    measured = table["measured"].to_numpy()
    predicted = table["predicted"].to_numpy()
    sample_codes = table["sample"].to_numpy()
    if _has_intervals(table):
        figures = compute_regression_figures(measured, predicted, sample_codes)
        figures["coverage"] = float(table["measured"].between(table["low"], table["high"]).mean())
        figures["mean_width"] = float((table["high"] - table["low"]).mean())
    else:
        figures = compute_classification_figures(measured, predicted, sample_codes)
    return figures | {"flagged": float((table["flag"] != "").mean())}


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The performance of a calibration on samples with reference values.

    Attributes
    ----------
    predictions : DataFrame
        What `Calibration.predict` gave, for every sample.
    tables : dict of DataFrame
        By target, the samples that have a value: ``measured``, ``predicted``, ``flag``,
        ``in_library`` and ``sample`` (a code that replicate scans share); ``residual``, ``low``
        and ``high`` for numbers; ``group`` if one was named.
    drift : DriftResult
        The verdict of `Calibration.detect_drift` on these spectra.
    """

    predictions: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    findings: tuple[Note, ...]
    drift: DriftResult

    def __repr__(self) -> str:
        return "\n".join([self.figures.to_string(), *self.notes])

    @property
    def notes(self) -> list[str]:
        """What needs attention, such as samples that the calibration was made from."""
        return [describe_note(note) for note in self.findings]

    @property
    def figures(self) -> pd.DataFrame:
        """One row per target.

        Numbers have ``n``, ``rmsep``, ``sep``, ``bias``, ``slope``, ``r2``, ``rpd``, ``rpiq``,
        ``bias_p`` and ``slope_p`` (two-sided, against 0 and 1), ``coverage`` and ``mean_width``.
        Classes have ``n``, ``accuracy``, ``error_rate``, ``balanced_accuracy`` and
        ``largest_class``, its share. ``flagged`` is the share of samples with a flag. ``n`` and
        the p-values count samples, and ``n_scans`` counts rows.
        """
        rows = [_compute_figures(table) for table in self.tables.values()]
        return pd.DataFrame(rows, pd.Index(self.tables, name="target"))

    @property
    def by_group(self) -> pd.DataFrame | None:
        """The same figures by (target, group), or None if no group was named."""
        rows = {
            (name, group): _compute_figures(group_table)
            for name, table in self.tables.items()
            if "group" in table
            for group, group_table in table.groupby("group")
        }
        if not rows:
            return None
        index = pd.MultiIndex.from_tuples(list(rows), names=["target", "group"])
        return pd.DataFrame(list(rows.values()), index)

    @property
    def errors(self) -> pd.DataFrame:
        """All of `tables` in one, by id, with a first column ``target``."""
        return pd.concat(self.tables, names=["target"]).reset_index("target")

    def confusion(self, target: str) -> pd.DataFrame:
        """Counts of samples by measured class (rows) and predicted class (columns)."""
        return compute_confusion_matrix(self.tables[target])

    def get_class_figures(self, target: str) -> pd.DataFrame:
        """Return ``n``, ``sensitivity``, ``specificity`` and ``precision`` for each class."""
        return compute_class_figures(self.tables[target])

    def get_largest_errors(self, target: str, n: int = 10) -> pd.DataFrame:
        """Return the ``n`` rows with the largest errors, or the first ``n`` misclassified ones."""
        table = self.tables[target]
        if _has_intervals(table):
            return table.sort_values("residual", key=np.abs, ascending=False, kind="stable").head(n)
        return table[table["measured"] != table["predicted"]].head(n)

    def summary(self) -> dict[str, Any]:
        """The figures and notes as JSON values."""
        by_group = self.by_group
        summary = {
            "targets": {name: _compute_figures(table) for name, table in self.tables.items()},
            "by_group": [] if by_group is None else by_group.reset_index().to_dict("records"),
            "drift": asdict(self.drift),
            "notes": self.notes,
        }
        return convert_to_json_value(summary)


def validate_state(
    state: CalibrationState, samples: SpectraLike, group: GroupLike | None, *, resample: bool
) -> Validation:
    batch = predict_referenced_batch(state, samples, resample=resample)
    groups = read_group_labels(batch.source, group, batch.rows)
    drift = detect_batch_drift(state, batch.spectra, batch.sample_codes)
    predictions = build_table(state, batch.result)

    notes = [make_drift_note(drift)] if drift.is_drifted else []
    unusable_ids = batch.result.ids[~batch.result.is_usable]
    if len(unusable_ids):
        ids = format_names(unusable_ids)
        notes.append(make_note(NoteCode.UNUSABLE_SPECTRA, ids=ids))
    tables = {}
    for name, target in state.targets.items():
        if name not in batch.references:
            notes.append(make_note(NoteCode.TARGET_NOT_MEASURED, target=name))
            continue
        tables[name] = _build_target_table(state, target, batch, predictions, groups)
        notes += _collect_notes(target, tables[name])
    return Validation(predictions, tables, tuple(notes), drift)


def _build_target_table(
    state: CalibrationState,
    target: Target,
    batch: ReferencedBatch,
    predictions: pd.DataFrame,
    groups: LabelArray | None,
) -> pd.DataFrame:
    name = target.name
    predictions = predictions.iloc[batch.rows]
    measured = batch.references[name]
    columns = {"measured": measured.to_numpy(), "predicted": predictions[name].to_numpy()}
    if isinstance(target, RegressionTarget):
        columns["residual"] = columns["predicted"] - columns["measured"]
        columns["low"] = predictions[f"{name}_low"].to_numpy()
        columns["high"] = predictions[f"{name}_high"].to_numpy()
    columns["in_library"] = _find_library_samples(state, target, batch)
    if groups is not None:
        columns["group"] = groups
    columns["flag"] = predictions["flag"].to_numpy()
    columns["sample"] = batch.sample_codes
    return pd.DataFrame(columns, predictions.index)[measured.notna().to_numpy()]


def _find_library_samples(
    state: CalibrationState, target: Target, batch: ReferencedBatch
) -> BoolArray:
    """Return a mask of the rows that the target was fitted on, or that are new scans of those."""
    if state.library is None:
        return np.zeros(len(batch.spectra), bool)
    detector = state.outlier_detector
    index = ScoreIndex(detector.reference_scores[target.rows], 1)
    scores = detector.components.compute_scores(batch.spectra.to_numpy())
    is_duplicate = index.find_nearest(scores)[0][:, 0] < _MAX_DUPLICATE_NH
    # An id alone proves nothing, since many files count from 1; nor does such an id with a class.
    ids = batch.spectra.index
    fitted_pairs = pd.MultiIndex.from_arrays([target.ids, target.values])
    is_rescan = pd.MultiIndex.from_arrays([ids, batch.references[target.name]]).isin(fitted_pairs)
    if not isinstance(target, RegressionTarget):
        is_rescan &= ~ids.str.isdecimal()
    return is_duplicate | is_rescan


def _find_standards(target: Target, table: pd.DataFrame) -> BoolArray:
    """A standard has its reference value, and also either its id or its prediction."""
    standards = None if target.standards is None else target.standards.table
    if standards is None or not isinstance(target, RegressionTarget):
        return np.zeros(len(table), bool)
    measured = table["measured"].to_numpy()

    def match(actual: LabelArray, expected: LabelArray) -> BoolArray:
        pairs = pd.MultiIndex.from_arrays([expected, standards["measured"].to_numpy()])
        return pd.MultiIndex.from_arrays([actual, measured]).isin(pairs)

    has_same_id = match(table.index.to_numpy(), standards.index.to_numpy())
    predicted = table["predicted"].to_numpy(np.float32)
    return has_same_id | match(predicted, standards["fitted"].to_numpy(np.float32))


def _collect_notes(target: Target, table: pd.DataFrame) -> list[Note]:
    name = target.name
    figures = _compute_figures(table)
    notes = []
    for code, is_seen in (
        (NoteCode.SAMPLES_IN_LIBRARY, table["in_library"].to_numpy()),
        (NoteCode.SAMPLES_ARE_STANDARDS, _find_standards(target, table)),
    ):
        if is_seen.any():
            count = table["sample"][is_seen].nunique()
            notes.append(make_note(code, target=name, count=count, total=figures["n"]))
    if isinstance(target, RegressionTarget):
        notes += _find_doubtful_references(target, table)
    if _is_worse_than_expected(target, figures):
        note = make_note(
            NoteCode.ERROR_ABOVE_EXPECTED,
            target=name,
            error_name=target.error_name,
            error=figures[target.error_name],
            expected=target.figures[target.error_name],
        )
        notes.append(note)
    if figures.get("bias_p", 1) < SIGNIFICANCE_LEVEL:
        notes.append(make_note(NoteCode.SIGNIFICANT_BIAS, target=name, bias=figures["bias"]))
    if figures.get("slope_p", 1) < SIGNIFICANCE_LEVEL:
        notes.append(make_note(NoteCode.SIGNIFICANT_SLOPE, target=name, slope=figures["slope"]))
    return notes


def _find_doubtful_references(target: RegressionTarget, table: pd.DataFrame) -> list[Note]:
    """A validation names such rows but keeps them, since dropping rows would flatter it."""
    predicted = table["predicted"].to_numpy()
    error_sds = convert_to_error_sds(target, table["high"].to_numpy() - predicted)
    errors = diagnose_values(
        table["measured"].to_numpy(), predicted, error_sds, get_ordinary_values(target)
    )
    if not errors:
        return []
    note = make_note(
        NoteCode.DOUBTFUL_REFERENCE,
        target=target.name,
        ids=format_names(table.index[[error.row for error in errors]].unique()),
        reason=describe_gross_error(errors[0]),
    )
    return [note]


def _is_worse_than_expected(target: Target, figures: dict[str, float]) -> bool:
    """Test the error against the cross-validated one, allowing for the uncertainty of both."""
    expected_figures = target.figures
    error = figures[target.error_name]
    expected = expected_figures[target.error_name]
    if not error > _MIN_ERROR_RATIO * expected:
        return False
    count = figures["n"]
    expected_count = target.library_figures["n"]
    if isinstance(target, RegressionTarget):
        rounding_error = _RELATIVE_ROUNDING_ERROR * np.abs(target.trusted_range).max()
        p_value = fdtrc(count, expected_count, (error / max(expected, rounding_error)) ** 2)
    else:
        # One more wrong sample keeps an error rate of 0 from being taken as certain.
        error_probability = (expected * expected_count + 1) / (expected_count + 1)
        p_value = bdtrc(round(error * count) - 1, int(count), error_probability)
    return bool(p_value < _WORSE_ERROR_SIGNIFICANCE_LEVEL)
