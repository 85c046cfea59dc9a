"""The fitted model of one target: a regression or a classification."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from vicinal._core.checks import get_fitted_columns
from vicinal._core.labels import format_cell
from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray
from vicinal.ensemble.protocols import SelfValidatingEstimator
from vicinal.exceptions import InvalidParameterError
from vicinal.model.evidence import Figures, StandardsEvaluation, TargetSamples, TargetSummary
from vicinal.model.figures import (
    compute_class_figures,
    compute_classification_figures,
    compute_confusion_matrix,
    compute_regression_figures,
    get_replicate_codes,
)
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.notes import Note
from vicinal.model.pipeline import ModelPipeline
from vicinal.scoring import bias_test, has_skill
from vicinal.uncertainty.class_distance import ClassDistanceModel
from vicinal.uncertainty.conformal import PredictionIntervalModel
from vicinal.uncertainty.outliers import OutlierDetector

# A held-out error of this many half widths indicates a wrong reference value.
_SUSPECT_ERROR_RATIO = 2.0
_RELATIVE_ROUNDING_ERROR = 1e-6
_SUSPECT_PROBABILITY = 0.05


class Correction(NamedTuple):
    """The line ``intercept + slope * prediction``."""

    intercept: float = 0.0
    slope: float = 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TargetModel(ABC):
    """One target of a `Calibration`: a `RegressionTarget` or a `ClassificationTarget`.

    Attributes
    ----------
    name : str
    left_out : int
        The number of rows that were given without a value.
    classes : array or None
        None for a numeric target.
    correction : (float, float)
        The intercept and slope that are applied to numeric predictions.
    level : float or None
        The coverage that the prediction intervals can claim, which in a tiny library is below the
        requested one. None for classes.
    preprocessing_scores, tuning : DataFrame or None
        The validation errors of the preprocessing candidates and of the hyperparameter grid (for
        an ensemble, its members and their weights). They were used to choose, so they are
        optimistic.
    standards : StandardsEvaluation or None
        After a transfer or a correction, the cross-validated results on its standards.
    """

    name: str
    model: ModelPipeline
    evidence: TargetSamples | TargetSummary  # a summary in a compact model
    left_out: int
    # Of this target's own rows; None if they are the whole library.
    outlier_detector: OutlierDetector | None = None
    hyperparameters: frozendict[str, Any] = frozendict()  # JSON values that validation chose
    preprocessing_scores: pd.DataFrame | None = None
    tuning: pd.DataFrame | None = None
    standards: StandardsEvaluation | None = None
    notes: tuple[Note, ...] = ()

    # The key of the main error in `figures`.
    error_name: ClassVar[str]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.row_count} samples, {self.settings}>"

    @property
    def samples(self) -> TargetSamples:
        """The rows that were fitted, with their held-out predictions."""
        if isinstance(self.evidence, TargetSummary):
            raise InvalidParameterError(
                f"The rows of {self.name!r} are not available: this is a compact calibration, "
                "which does not contain the library. Use the full model file."
            )
        return self.evidence

    @property
    def ids(self) -> LabelArray:
        """The ids of the library rows that have this target."""
        return self.samples.ids

    @property
    def values(self) -> LabelArray:
        """Their reference values or classes."""
        return self.samples.values

    @property
    def rows(self) -> IntArray:
        """Their indices in the calibration's library."""
        return self.samples.rows

    @property
    def row_count(self) -> int:
        """The number of spectra that the model was fitted on."""
        if isinstance(self.evidence, TargetSummary):
            return self.evidence.row_count
        return len(self.evidence.rows)

    @property
    def pipeline(self) -> Pipeline:
        """The fitted steps and estimator, as a scikit-learn pipeline."""
        return make_pipeline(*self.model.steps, self.model.estimator)

    @property
    def settings(self) -> dict[str, Any]:
        """``preprocess``, ``model`` and the chosen hyperparameters, as JSON values."""
        return {
            "preprocess": self.model.describe_preprocessing(),
            "model": type(self.model.estimator).__name__,
            **convert_to_json_value(self.hyperparameters),
        }

    @property
    def members(self) -> pd.DataFrame | None:
        """The members of an ensemble, with their weights; None for any other model."""
        estimator = self.model.estimator
        if isinstance(estimator, SelfValidatingEstimator):
            return estimator.get_member_table().copy()
        return None

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """This target's columns in a table of predictions."""

    @property
    def validation(self) -> pd.DataFrame:
        """The held-out rows by id: ``measured``, ``predicted``, ``global_pls`` and ``fold``.

        Numbers also have ``residual`` (predicted minus measured), ``low`` and ``high``; classes
        have ``probability``, that of the measured class. ``position`` is the row in the library.
        Under repeated cross-validation, a row appears once per repeat.
        """
        held_out = self.samples.held_out
        measured = self.values[held_out.rows]
        columns = {
            "measured": measured,
            **self._build_validation_columns(measured),
            "fold": held_out.folds,
            "position": self.rows[held_out.rows],
        }
        return pd.DataFrame(columns, pd.Index(self.ids[held_out.rows], name="id"))

    @property
    def figures(self) -> dict[str, Any]:
        """The error to expect on new samples. The keys are as in `Validation.figures`.

        After a transfer or a correction it includes the error that the standards showed.
        """
        if self.standards is None:
            return dict(self.library_figures)
        return self._add_error(self.standards.added_error) | dict(self.standards.figures)

    @cached_property
    def library_figures(self) -> Figures:
        """The figures of the held-out library rows, before any transfer or correction."""
        if isinstance(self.evidence, TargetSummary):
            return self.evidence.figures
        return self._compute_figures("predicted")

    @property
    def global_pls_figures(self) -> dict[str, Any]:
        """The same for global PLS on the same rows, with its own preprocessing and components."""
        if isinstance(self.evidence, TargetSummary):
            return dict(self.evidence.baseline_figures)
        return dict(self._compute_figures("global_pls"))

    @cached_property
    def has_skill(self) -> bool:
        """Whether the held-out predictions are significantly better than ignoring the spectra."""
        if isinstance(self.evidence, TargetSummary):
            return self.evidence.has_skill
        return self._test_skill()

    @property
    def baseline_p_value(self) -> float | None:
        """The two-sided p-value of a paired test of the held-out error against global PLS's.

        It counts samples, not scans. It is None in a compact model.
        """
        if isinstance(self.evidence, TargetSummary):
            return None
        table = self.validation
        losses = [self._compute_losses(table, column) for column in ("global_pls", "predicted")]
        groups = get_replicate_codes(self._held_out_sample_codes)
        return float(bias_test(losses[0], losses[1], groups).p_value)

    @property
    def _held_out_sample_codes(self) -> IntArray:
        return self.samples.sample_codes[self.samples.held_out.rows]

    def suspects(self) -> pd.DataFrame:
        """The held-out rows whose reference value disagrees with the rest of the library."""
        table = self.validation
        suspects = table.loc[self._find_suspects(table), ["position", "measured", "predicted"]]
        return suspects.drop_duplicates("position")

    def get_largest_errors(self, n: int = 10) -> pd.DataFrame:
        """Return the ``n`` rows of `validation` with the largest errors, the largest first."""
        table = self.validation
        order = np.argsort(-self._compute_error_sizes(table), kind="stable")
        return table.iloc[order].drop_duplicates("position").head(n)

    @abstractmethod
    def _build_validation_columns(self, measured: LabelArray) -> dict[str, LabelArray]: ...

    @abstractmethod
    def _compute_figures(self, column: str) -> Figures: ...

    @abstractmethod
    def _add_error(self, added_error: float) -> dict[str, float]: ...

    @abstractmethod
    def _compute_losses(self, validation: pd.DataFrame, column: str) -> FloatArray: ...

    @abstractmethod
    def _test_skill(self) -> bool: ...

    @abstractmethod
    def _find_suspects(self, validation: pd.DataFrame) -> BoolArray: ...

    @abstractmethod
    def _compute_error_sizes(self, validation: pd.DataFrame) -> FloatArray: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionTarget(TargetModel):
    """A numeric target, which is predicted with an interval.

    Attributes
    ----------
    trusted_range : (float, float)
        The predictions that raise no flag: the library's range, widened by an ordinary error.
    lower_bound : float
        0 if no prediction or interval may be negative; otherwise minus infinity.
    """

    intervals: PredictionIntervalModel
    trusted_range: tuple[float, float]
    lower_bound: float = -np.inf
    correction: Correction = Correction()  # noqa: RUF009 (a tuple is immutable)
    # These two are added to the half width of an interval in quadrature.
    transfer_half_width: float = 0.0
    correction_half_width: float = 0.0

    classes: ClassVar[None] = None
    error_name = "rmsep"

    @property
    def level(self) -> float:
        return self.intervals.level

    @property
    def columns(self) -> list[str]:
        return get_regression_columns(self.name)

    @property
    def typical_half_width(self) -> float:
        """The median half width of the prediction intervals of samples like the library's."""
        if isinstance(self.evidence, TargetSamples):
            half_width = float(np.median(self.evidence.get_held_out_half_widths()))
        else:
            half_width = self.intervals.quantile * self.intervals.difficulty.scale
        return float(self.adjust_half_widths(np.asarray(half_width)))

    @property
    def coefficients(self) -> pd.Series | None:
        """The regression vector of a global linear model, on the preprocessed spectra."""
        linear_model = self.model.get_linear_model()
        if linear_model is None:
            return None
        columns = get_fitted_columns(self.model.estimator)
        return pd.Series(self.correction.slope * np.ravel(linear_model.coef_), columns)

    def adjust_values(self, model_values: FloatArray) -> FloatArray:
        """Apply the correction to the output of the model."""
        return self.correction.intercept + self.correction.slope * model_values

    def adjust_half_widths(self, half_widths: FloatArray) -> FloatArray:
        """Add the uncertainty of a transfer and a correction to the library's half widths."""
        added_half_width = np.hypot(self.transfer_half_width, self.correction_half_width)
        return np.hypot(self.correction.slope * half_widths, added_half_width)

    def _build_validation_columns(self, measured: LabelArray) -> dict[str, LabelArray]:
        predicted = self.samples.held_out.predictions
        half_widths = self.samples.get_held_out_half_widths()
        bounded = np.maximum(predicted, self.lower_bound)
        return {
            "predicted": bounded,
            "residual": bounded - measured,
            "low": np.maximum(bounded - half_widths, self.lower_bound),
            "high": bounded + half_widths,
            "global_pls": np.maximum(self.samples.baseline_predictions, self.lower_bound),
        }

    def _compute_figures(self, column: str) -> Figures:
        table = self.validation
        measured = table["measured"].to_numpy()
        predicted = table[column].to_numpy()
        figures = compute_regression_figures(measured, predicted, self._held_out_sample_codes)
        return frozendict(figures)

    def _add_error(self, added_error: float) -> dict[str, float]:
        """The ratios still refer to the library's range, which the standards may not span."""
        figures = dict(self.library_figures)
        library_error = self.correction.slope * figures["rmsep"]
        error = float(np.hypot(library_error, added_error))
        figures["rmsep"] = error
        figures["sep"] = float(np.hypot(self.correction.slope * figures["sep"], added_error))
        if library_error > 0:
            growth = error / library_error
            figures["r2"] = 1 - (1 - figures["r2"]) * growth**2
            figures["rpd"] /= growth
            figures["rpiq"] /= growth
        return figures

    def _compute_losses(self, validation: pd.DataFrame, column: str) -> FloatArray:
        return ((validation[column] - validation["measured"]) ** 2).to_numpy()

    def _test_skill(self) -> bool:
        table = self.validation
        groups = get_replicate_codes(self._held_out_sample_codes)
        return has_skill(table["measured"].to_numpy(), table["predicted"].to_numpy(), groups)

    def _find_suspects(self, validation: pd.DataFrame) -> BoolArray:
        half_widths = self.samples.get_held_out_half_widths()
        rounding_error = _RELATIVE_ROUNDING_ERROR * np.abs(self.values).max()
        thresholds = np.maximum(_SUSPECT_ERROR_RATIO * half_widths, rounding_error)
        return self._compute_error_sizes(validation) > thresholds

    def _compute_error_sizes(self, validation: pd.DataFrame) -> FloatArray:
        return validation["residual"].abs().to_numpy()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassificationTarget(TargetModel):
    """A target of classes, which is predicted with a probability for each."""

    classes: LabelArray  # sorted
    class_distances: ClassDistanceModel | None = None  # None in files that predate the field
    # The distance ratio above which a spectrum is unlike its class. Standards can raise it.
    class_distance_limit: float = 1.0

    level: ClassVar[None] = None
    correction: ClassVar[Correction] = Correction()
    error_name = "error_rate"

    @property
    def columns(self) -> list[str]:
        return get_classification_columns(self.name, self.classes)

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts of held-out rows by measured class (rows) and predicted class (columns)."""
        return compute_confusion_matrix(self.validation)

    @property
    def class_figures(self) -> pd.DataFrame:
        """``n``, ``sensitivity``, ``specificity`` and ``precision`` of each class, held out."""
        return compute_class_figures(self.validation)

    def _build_validation_columns(self, measured: LabelArray) -> dict[str, LabelArray]:
        probabilities = self.samples.held_out.predictions
        measured_indices = np.searchsorted(self.classes, measured)
        return {
            "predicted": self.classes[probabilities.argmax(axis=1)],
            "probability": probabilities[np.arange(len(measured)), measured_indices],
            "global_pls": self.classes[self.samples.baseline_predictions.argmax(axis=1)],
        }

    def _compute_figures(self, column: str) -> Figures:
        table = self.validation
        measured = table["measured"].to_numpy()
        predicted = table[column].to_numpy()
        figures = compute_classification_figures(measured, predicted, self._held_out_sample_codes)
        return frozendict(figures)

    def _add_error(self, added_error: float) -> dict[str, float]:
        figures = dict(self.library_figures)
        for name in ("accuracy", "balanced_accuracy"):
            figures[name] = max(0.0, figures[name] - added_error)
        figures["error_rate"] = 1 - figures["accuracy"]
        return figures

    def _compute_losses(self, validation: pd.DataFrame, column: str) -> FloatArray:
        return (validation[column] != validation["measured"]).to_numpy(float)

    def _test_skill(self) -> bool:
        if self.library_figures["accuracy"] <= self.library_figures["largest_class"]:
            return False
        held_out = self.samples.held_out
        indicators = (self.values[held_out.rows, None] == self.classes).astype(float)
        groups = get_replicate_codes(self._held_out_sample_codes)
        return has_skill(indicators, held_out.predictions, groups)

    def _find_suspects(self, validation: pd.DataFrame) -> BoolArray:
        is_wrong = validation["measured"] != validation["predicted"]
        return (is_wrong & (validation["probability"] < _SUSPECT_PROBABILITY)).to_numpy()

    def _compute_error_sizes(self, validation: pd.DataFrame) -> FloatArray:
        return 1 - validation["probability"].to_numpy()


type Target = RegressionTarget | ClassificationTarget


def get_regression_columns(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]


def get_classification_columns(name: str, classes: LabelArray) -> list[str]:
    return [name, *(f"{name}_p_{format_cell(label)}" for label in classes)]


def compute_trusted_range(
    values: FloatArray, absolute_errors: FloatArray, predictions: FloatArray
) -> tuple[float, float]:
    """Return the range of ``values``, widened by the mean absolute held-out error.

    If many values lie at one end, such as 0, about half of their predictions fall outside. So the
    range also covers 98 % of the held-out ``predictions``, within three times that error.
    """
    low = values.min()
    high = values.max()
    margin = max(absolute_errors.mean(), 1e-9 * max(abs(low), abs(high)))
    typical_range = np.quantile(predictions, [0.01, 0.99], method="nearest")
    typical_low, typical_high = typical_range.clip(low - 3 * margin, high + 3 * margin)
    return float(min(low - margin, typical_low)), float(max(high + margin, typical_high))
