"""Averaging the predictions of the replicate scans of each sample."""

import logging

import numpy as np
import pandas as pd

from vicinal._core.types import BoolArray, FloatArray, IntArray
from vicinal.calibration.results import UPPER, VALUE, PredictionResult, build_table
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget
from vicinal.uncertainty.components import SPIKE
from vicinal.uncertainty.flags import SpectrumFlag, TargetFlag

_LOGGER = logging.getLogger(__name__)

# Repeatability is only one part of the prediction error, so scans that differ by this many half
# widths (about 3 SDs of the whole error) are not scans of the same thing.
_MAX_RANGE_IN_HALF_WIDTHS = 1.5


def average_replicates(
    state: CalibrationState, result: PredictionResult, is_generated_id: BoolArray
) -> tuple[PredictionResult, pd.DataFrame]:
    """Return one result per id, and its table with the columns ``<target>_sd`` and ``scans``.

    The interval's bounds are averaged too. Most of the error is common to the scans of a sample,
    so the interval must not shrink with their number.
    """
    codes = pd.factorize(result.ids.to_flat_index(), use_na_sentinel=False)[0]
    # Row numbers are repeated between files, but identify no sample.
    codes = pd.factorize(np.where(is_generated_id, -1 - np.arange(len(codes)), codes))[0]
    first_rows = np.unique(codes, return_index=True)[1]
    if 1 < len(codes) == len(first_rows):
        _LOGGER.warning("No id is repeated, so there are no replicate scans to average.")
    scan_counts = np.bincount(codes, result.is_usable, len(first_rows)).astype(int)
    spikes = pd.Series(np.nan_to_num(result.measures[:, SPIKE], nan=-1.0))
    averaged = PredictionResult(
        ids=result.ids[first_rows],
        outputs={name: _average(outputs, codes) for name, outputs in result.outputs.items()},
        target_flags={name: _unite(flags, codes) for name, flags in result.target_flags.items()},
        spectrum_flags=_unite(result.spectrum_flags, codes),
        spike_columns=result.spike_columns[spikes.groupby(codes).idxmax().to_numpy(int)],
        scores=_average(result.scores, codes),
        measures=_average(result.measures, codes),
    )
    is_partly_usable = (scan_counts > 0) & ~averaged.is_usable
    averaged.spectrum_flags[is_partly_usable] ^= (
        SpectrumFlag.UNUSABLE_SPECTRUM | SpectrumFlag.SOME_SCANS_UNUSABLE
    )

    standard_deviations = {}
    for name, target in state.targets.items():
        outputs = result.outputs[name]
        if isinstance(target, RegressionTarget):
            values = pd.Series(outputs[:, VALUE]).groupby(codes)
            # A faulty scan has a wide interval of its own, so the narrowest one sets the limit.
            half_widths = pd.Series(outputs[:, UPPER] - outputs[:, VALUE]).groupby(codes).min()
            disagrees = values.max() - values.min() > _MAX_RANGE_IN_HALF_WIDTHS * half_widths
            standard_deviations[name] = values.std().to_numpy()
        else:
            classes = pd.Series(np.nan_to_num(outputs).argmax(axis=1)).where(result.is_usable)
            disagrees = classes.groupby(codes).nunique() > 1
        averaged.target_flags[name][disagrees.to_numpy()] |= TargetFlag.SCANS_DISAGREE

    table = build_table(state, averaged)
    for name, sds in standard_deviations.items():
        insert_column(table, table.columns.get_loc(f"{name}_high") + 1, f"{name}_sd", sds, "scan_")
    insert_column(table, table.columns.get_loc("GH"), "scans", scan_counts, "usable_")
    return averaged, table


def insert_column(
    table: pd.DataFrame, location: int, name: str, values: np.ndarray, prefix: str
) -> None:
    """Insert a column. If a target has its name, the new column gets the ``prefix``."""
    while name in table:
        name = prefix + name
    table.insert(location, name, values)


def _average(values: FloatArray, codes: IntArray) -> FloatArray:
    """Return the mean row for each code, ignoring NaN."""
    return pd.DataFrame(values).groupby(codes).mean().to_numpy()


def _unite(flags: IntArray, codes: IntArray) -> IntArray:
    united = np.zeros(codes.max(initial=-1) + 1, np.int64)
    np.bitwise_or.at(united, codes, flags)
    return united
