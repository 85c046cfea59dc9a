"""Acceptance tests of a validation: bias, slope, intercept and SEP against their limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from vicinal._core.arrays import count_distinct, subsample_indices
from vicinal._core.checks import check_number
from vicinal._core.formatting import format_names
from vicinal._core.types import FloatArray
from vicinal.calibration import Calibration, RegressionTarget, Validation
from vicinal.exceptions import InvalidParameterError
from vicinal.model.evidence import TargetSamples
from vicinal.model.json_values import convert_to_json_value
from vicinal.scoring import rmsep

MIN_SAMPLE_COUNT = 3
OUTLIER_LIMIT = 3.0  # in SEPs from the bias
_MAX_FITTED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class TargetAcceptance:
    """The validation statistics of one numeric target. Replicate scans are averaged first.

    Attributes
    ----------
    sets : DataFrame
        ``n``, ``mean``, ``sd``, ``min`` and ``max`` of the reference values, for the
        ``calibration`` and the ``validation`` set.
    errors : dict
        ``sec`` (the RMSE of the fit to the library, NaN for a compact calibration), ``secv`` and
        ``rmsecv`` (cross-validated), ``sep`` and ``rmsep`` (independent), ``sel`` (the reference
        method's) and ``sep_corrected``, which is sqrt(SEP^2 - SEL^2).
    tests : DataFrame
        For ``bias``, ``slope``, ``intercept`` and ``sep``: the ``value``, the limits ``low`` and
        ``high``, and whether it ``passed``. The first three pass if their confidence limits contain
        0, 1 and 0; SEP passes if it is below its limit.
    outliers : DataFrame
        The samples whose error is more than 3 SEPs from the bias, by id.
    fold_count : int or None
        The folds behind ``secv``; None if it comes from standards or is only summarised.
    """

    sets: pd.DataFrame
    errors: dict[str, float]
    tests: pd.DataFrame
    outliers: pd.DataFrame
    fold_count: int | None

    @property
    def passed(self) -> bool:
        """Whether all four tests passed."""
        return bool(self.tests["passed"].all())


@dataclass(frozen=True, eq=False)
class Acceptance:
    """The acceptance tests of each numeric target that has three or more validation samples."""

    targets: dict[str, TargetAcceptance]
    level: float

    def summary(self) -> dict[str, Any]:
        """Return the statistics by target as JSON values."""
        summary = {
            name: {
                "passed": target.passed,
                "level": self.level,
                "sets": target.sets.to_dict("index"),
                "errors": target.errors,
                "tests": target.tests.to_dict("index"),
                "outliers": target.outliers.index.tolist(),
            }
            for name, target in self.targets.items()
        }
        return convert_to_json_value(summary)


def assess_validation(
    calibration: Calibration,
    validation: Validation,
    *,
    reference_errors: Mapping[str, float] | None = None,
    level: float = 0.95,
) -> Acceptance:
    """Test a validation's bias, slope, intercept and SEP.

    Parameters
    ----------
    calibration : Calibration
    validation : Validation
        From ``calibration.validate``.
    reference_errors : dict, optional
        The standard error of the reference method (SEL), by target.
    level : float, default=0.95
        The confidence level of each test.
    """
    check_number("level", level, 0, 1, exclude_low=True)
    laboratory_errors = {}
    for name, error in (reference_errors or {}).items():
        target = calibration.target(name)
        if not isinstance(target, RegressionTarget):
            raise InvalidParameterError(
                f"A reference error was given for {format_names([name])}, which holds classes."
            )
        laboratory_errors[target.name] = check_number("reference_error", error)

    targets = {}
    for name, table in validation.tables.items():
        target = calibration.targets[name]
        if isinstance(target, RegressionTarget) and table["sample"].nunique() >= MIN_SAMPLE_COUNT:
            reference_error = laboratory_errors.get(name, np.nan)
            targets[name] = _assess_target(calibration, target, table, reference_error, level)
    return Acceptance(targets, level)


def _assess_target(
    calibration: Calibration,
    target: RegressionTarget,
    table: pd.DataFrame,
    reference_error: float,
    level: float,
) -> TargetAcceptance:
    scans = table.rename_axis("id").reset_index().groupby("sample", sort=False)
    samples = scans.agg({"id": "first", "measured": "mean", "predicted": "mean"}).set_index("id")
    samples["residual"] = samples["predicted"] - samples["measured"]
    expected = target.figures
    tests = run_acceptance_tests(
        samples["measured"].to_numpy(),
        samples["predicted"].to_numpy(),
        expected["sep"],
        int(expected["n"]),
        level,
    )
    sep = float(tests.loc["sep", "value"])
    errors = {
        "sec": _compute_fit_error(calibration, target),
        "secv": expected["sep"],
        "rmsecv": expected["rmsep"],
        "sep": sep,
        "rmsep": rmsep(samples["measured"].to_numpy(), samples["predicted"].to_numpy()),
        "sel": reference_error,
        "sep_corrected": np.sqrt(sep**2 - reference_error**2) if sep > reference_error else np.nan,
    }

    values = {"validation": samples["measured"]}
    fold_count = None
    if isinstance(target.evidence, TargetSamples):
        library_values = pd.Series(target.adjust_values(target.values))
        values = {
            "calibration": library_values.groupby(target.evidence.sample_codes).mean()
        } | values
        if target.standards is None:
            fold_count = count_distinct(target.evidence.held_out.folds)
    sets = pd.DataFrame({name: _describe_values(series) for name, series in values.items()}).T
    is_outlier = (samples["residual"] - samples["residual"].mean()).abs() > OUTLIER_LIMIT * sep
    return TargetAcceptance(
        sets.astype({"n": int}).rename_axis("set"), errors, tests, samples[is_outlier], fold_count
    )


def _describe_values(values: pd.Series) -> dict[str, float]:
    return {
        "n": len(values),
        "mean": values.mean(),
        "sd": values.std(),
        "min": values.min(),
        "max": values.max(),
    }


def _compute_fit_error(calibration: Calibration, target: RegressionTarget) -> float:
    """Local and kernel models have no count of parameters, so no degrees of freedom are removed."""
    if not isinstance(target.evidence, TargetSamples):
        return np.nan
    indices = subsample_indices(len(target.rows), _MAX_FITTED_ROWS)
    fitted = target.pipeline.predict(calibration.spectra.iloc[target.rows[indices]])
    return target.correction.slope * float(rmsep(target.values[indices], np.ravel(fitted)))


def run_acceptance_tests(
    measured: FloatArray,
    predicted: FloatArray,
    expected_sep: float,
    calibration_count: int,
    level: float,
) -> pd.DataFrame:
    """Return `TargetAcceptance.tests` for independent samples.

    The line is the regression of measured on predicted values. The limit of SEP is
    ``expected_sep * sqrt(F(level; n - 1, calibration_count - 1))``.
    """
    count = len(measured)
    residuals = predicted - measured
    sep = residuals.std(ddof=1)
    bias_margin = stats.t.ppf((1 + level) / 2, count - 1) * sep / np.sqrt(count)
    estimates = {"bias": (residuals.mean(), bias_margin, 0.0)}
    if np.ptp(predicted) > 0:
        line = stats.linregress(predicted, measured)
        quantile = stats.t.ppf((1 + level) / 2, count - 2)
        estimates["slope"] = line.slope, quantile * line.stderr, 1.0
        estimates["intercept"] = line.intercept, quantile * line.intercept_stderr, 0.0
    rows = {
        name: (value, value - margin, value + margin, bool(abs(value - ideal) <= margin))
        for name, (value, margin, ideal) in estimates.items()
    }
    sep_limit = expected_sep * np.sqrt(stats.f.ppf(level, count - 1, calibration_count - 1))
    rows["sep"] = sep, np.nan, sep_limit, bool(sep <= sep_limit)
    columns = ["value", "low", "high", "passed"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("statistic")
