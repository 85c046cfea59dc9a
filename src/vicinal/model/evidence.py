"""The evidence for a target's error: its rows and their held-out predictions, or a summary."""

from dataclasses import dataclass

import pandas as pd

from vicinal._core.types import FloatArray, IntArray, LabelArray

type Figures = frozendict[str, float]


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predictions by models that were neither fitted nor tuned on the predicted rows.

    A row has several entries if the cross-validation is repeated.
    """

    rows: IntArray  # (entries,), indices into the target's rows
    folds: IntArray  # (entries,)
    predictions: FloatArray  # (entries,) values, or (entries, classes) probabilities
    spreads: FloatArray | None = None  # (entries,), the SD among the members of an ensemble


@dataclass(frozen=True, eq=False)
class TargetSamples:
    """The library rows that a target was fitted on."""

    rows: IntArray  # ascending indices into the library
    ids: LabelArray  # library.ids[rows]
    sample_codes: IntArray  # library.sample_codes[rows]
    values: LabelArray  # reference values on the library's scale, or classes
    held_out: HeldOutPredictions
    baseline_predictions: FloatArray  # of global PLS, for the entries of held_out
    held_out_half_widths: FloatArray | None  # for the same entries; None for classes

    def get_held_out_half_widths(self) -> FloatArray:
        assert self.held_out_half_widths is not None, "only a numeric target has intervals"
        return self.held_out_half_widths


@dataclass(frozen=True)
class TargetSummary:
    """What a compact model keeps in place of `TargetSamples`."""

    row_count: int
    sample_count: int
    figures: Figures  # of the compact model
    full_model_figures: Figures
    baseline_figures: Figures
    has_skill: bool
    value_sd: float | None  # None for classes


@dataclass(frozen=True, eq=False)
class StandardsEvaluation:
    """The cross-validated results on the standards of a transfer or a correction."""

    figures: Figures  # only those that the standards determine, such as n, bias and slope
    # By id: measured, the cross-validated predictions before and after, and the final model's
    # own (fitted). None in a compact model.
    table: pd.DataFrame | None
    # What the standards show beyond the library's error: an RMS error that adds in quadrature,
    # or for classes an error rate that adds linearly.
    added_error: float = 0.0
