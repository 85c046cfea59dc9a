"""Comparing calibrations on the same samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from vicinal._core.checks import check_number
from vicinal._core.formatting import format_names
from vicinal._core.types import FloatArray, IntArray
from vicinal.calibration import Calibration, Validation
from vicinal.calibration.inputs import convert_to_referenced_spectra, read_group_labels
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.io import Spectra
from vicinal.model.json_values import convert_to_json_value
from vicinal.quality.paired_tests import adjust_p_values, compare_error_rates, compare_rmsep
from vicinal.quality.samples import find_dependence, predict_samples
from vicinal.scoring import replicate_groups

_MIN_BLOCK_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The errors of several calibrations on the same samples, and a test for each pair.

    Attributes
    ----------
    comparisons : DataFrame
        A row per target and pair: ``target``, ``first``, ``second``, ``metric`` (``rmsep`` or
        ``error_rate``), ``n`` (independent samples or groups), ``first_error``, ``second_error``,
        ``difference`` (first minus second) with its interval ``low`` to ``high``, ``p_value``,
        ``adjusted_p_value`` (Holm's, over the pairs of the target) and ``better``, which is
        missing unless the adjusted p-value is below ``1 - level``.
    validations : dict of Validation
        By name of the calibration.
    level : float
    unusable_ids : tuple of str
        The rows that were left out, because a calibration cannot use their spectrum.
    """

    comparisons: pd.DataFrame
    validations: dict[str, Validation]
    level: float
    unusable_ids: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([self.comparisons.to_string(index=False), *self.notes])

    @property
    def figures(self) -> pd.DataFrame:
        """`Validation.figures` by (model, target)."""
        figures = {name: validation.figures for name, validation in self.validations.items()}
        return pd.concat(figures, names=["model"])

    @property
    def notes(self) -> list[str]:
        """The notes of each validation, such as samples that are in a calibration's library."""
        return [
            f"{name}: {note}"
            for name, validation in self.validations.items()
            for note in validation.notes
        ]

    def summary(self) -> dict[str, Any]:
        """Return the comparisons, the figures and the notes as JSON values."""
        summary = {
            "comparisons": self.comparisons.to_dict("records"),
            "models": self.figures.reset_index().to_dict("records"),
            "level": self.level,
            "unusable_ids": self.unusable_ids,
            "notes": self.notes,
        }
        return convert_to_json_value(summary)


def compare_calibrations(
    calibrations: Mapping[str, Calibration],
    spectra: Spectra | pd.DataFrame,
    *,
    group: str | None = None,
    level: float = 0.95,
    resample: bool = False,
) -> Comparison:
    """Score calibrations on the same samples, and test each pair for a difference.

    Replicate scans and batches count once.

    Parameters
    ----------
    calibrations : dict of Calibration
        Two or more, by name. Each target that two of them share is compared.
    spectra : Spectra or DataFrame
        Samples with reference values that none of the calibrations was fitted on.
    group : str, optional
        A column whose groups count once, such as the farm.
    level : float, default=0.95
        The confidence level of the intervals.
    resample : bool, default=False
    """
    check_number("level", level, 0, 1, exclude_low=True)
    if len(calibrations) < 2:
        raise InvalidParameterError(
            f"A comparison needs at least 2 calibrations, but {len(calibrations)} was given."
        )
    schema = next(iter(calibrations.values())).state.query_schema
    spectra = convert_to_referenced_spectra(schema, spectra)
    is_usable = np.logical_and.reduce(
        [predict_samples(model, spectra, resample).is_usable for model in calibrations.values()]
    )
    unusable_ids = tuple(spectra.X.index[~is_usable])
    spectra = spectra[is_usable]
    validations = {
        name: calibration.validate(spectra, resample=resample)
        for name, calibration in calibrations.items()
    }

    tables: dict[str, dict[str, pd.DataFrame]] = {}
    for name, validation in validations.items():
        for target, table in validation.tables.items():
            tables.setdefault(spectra.column(target), {})[name] = table
    results = [
        _compare_target(target, by_model, _find_blocks(spectra, target, group), level)
        for target, by_model in tables.items()
        if len(by_model) > 1
    ]
    if not results:
        raise InvalidDataError(
            f"No two calibrations share a target; with values, they have {format_names(tables)}."
        )
    return Comparison(pd.concat(results, ignore_index=True), validations, level, unusable_ids)


def _find_blocks(spectra: Spectra, target: str, group: str | None) -> IntArray:
    measured = spectra.target(target)
    is_measured = measured.notna().to_numpy()
    codes = find_dependence(spectra, measured, is_measured).block_codes
    groups = read_group_labels(spectra, group, np.flatnonzero(is_measured))
    if groups is not None:
        # Rows with equal codes have identical "spectra" here, so the two partitions are joined.
        codes = replicate_groups(codes[:, None], groups)
    if codes.max() + 1 < _MIN_BLOCK_COUNT:
        raise InvalidDataError(
            f"{codes.max() + 1} independent sample(s) or group(s) have a value for {target!r}, but "
            f"a comparison needs at least {_MIN_BLOCK_COUNT}."
        )
    return codes


def _compare_target(
    target: str, tables: dict[str, pd.DataFrame], block_codes: IntArray, level: float
) -> pd.DataFrame:
    is_regression = ["residual" in table for table in tables.values()]
    if len(set(is_regression)) > 1:
        raise InvalidDataError(f"Some calibrations classify {target!r}, and others regress it.")
    errors = {name: _get_errors(table) for name, table in tables.items()}
    compare = compare_rmsep if is_regression[0] else compare_error_rates
    # The mean square of 0/1 errors is the error rate.
    exponent = 0.5 if is_regression[0] else 1.0
    records = [
        {
            "target": target,
            "first": first,
            "second": second,
            "metric": "rmsep" if is_regression[0] else "error_rate",
            "n": int(block_codes.max()) + 1,
            "first_error": np.mean(errors[first] ** 2) ** exponent,
            "second_error": np.mean(errors[second] ** 2) ** exponent,
            **compare(errors[first], errors[second], block_codes, level)._asdict(),
        }
        for first, second in combinations(errors, 2)
    ]
    result = pd.DataFrame(records)
    result["adjusted_p_value"] = adjust_p_values(result["p_value"].to_numpy())
    lower_error_names = result["first"].where(result["difference"] < 0, result["second"])
    result["better"] = lower_error_names.where(result["adjusted_p_value"] < 1 - level)
    return result


def _get_errors(table: pd.DataFrame) -> FloatArray:
    if "residual" in table:
        return table["residual"].to_numpy()
    return (table["measured"] != table["predicted"]).to_numpy(dtype=float)
