"""Predictions as arrays and flag codes, and their conversion to a table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from vicinal._core.types import BoolArray, FloatArray, IntArray, LabelArray
from vicinal.calibration.messages import render_flags
from vicinal.model.inference import ClassPredictions, Predictions
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget
from vicinal.uncertainty.components import MEASURE_NAMES, SPIKE
from vicinal.uncertainty.flags import SpectrumFlag

_MEASURE_COLUMNS = MEASURE_NAMES[:SPIKE]
SHARED_COLUMNS = (*_MEASURE_COLUMNS, "flag")
_TEXT_DTYPE = pd.api.types.pandas_dtype("str")
# The columns of a numeric target's outputs.
VALUE, LOWER, UPPER = range(3)


@dataclass(frozen=True, eq=False)
class PredictionResult:
    """Every array has one entry per id. The numbers of an unusable row are NaN."""

    ids: pd.Index
    # By target: (rows, 3) for the value and its interval, or (rows, classes) probabilities.
    outputs: dict[str, FloatArray]
    target_flags: dict[str, IntArray]
    spectrum_flags: IntArray
    spike_columns: IntArray
    scores: FloatArray  # (rows, leading components)
    measures: FloatArray  # (rows, MEASURE_NAMES)

    @classmethod
    def allocate(cls, state: CalibrationState, ids: pd.Index) -> Self:
        """Return a result in which no row is usable yet."""
        row_count = len(ids)
        outputs = {}
        for name, target in state.targets.items():
            width = len(target.classes) if isinstance(target, ClassificationTarget) else 3
            outputs[name] = np.full((row_count, width), np.nan)
        return cls(
            ids=ids,
            outputs=outputs,
            target_flags={name: np.zeros(row_count, np.int64) for name in state.targets},
            spectrum_flags=np.full(row_count, SpectrumFlag.UNUSABLE_SPECTRUM.value),
            spike_columns=np.zeros(row_count, np.intp),
            scores=np.full((row_count, state.outlier_detector.components.leading_count), np.nan),
            measures=np.full((row_count, len(MEASURE_NAMES)), np.nan),
        )

    @classmethod
    def concatenate(cls, results: Sequence[Self]) -> Self:
        def join(parts: list[Any]) -> Any:
            match parts[0]:
                case pd.Index():
                    return parts[0].append(parts[1:])
                case dict():
                    return {name: join([part[name] for part in parts]) for name in parts[0]}
            return np.concatenate(parts)

        return cls(
            *(join([vars(result)[field.name] for result in results]) for field in fields(cls))
        )

    def store(self, rows: IntArray, predictions: Predictions) -> None:
        """Fill in some rows."""
        for name, result in predictions.targets.items():
            if isinstance(result, ClassPredictions):
                self.outputs[name][rows] = result.probabilities
            else:
                self.outputs[name][rows] = np.column_stack(
                    [result.values, result.lower, result.upper]
                )
            self.target_flags[name][rows] = result.flags
        self.spectrum_flags[rows] = predictions.flags
        self.scores[rows], self.measures[rows], self.spike_columns[rows] = predictions.measurements

    @property
    def is_usable(self) -> BoolArray:
        return (self.spectrum_flags & SpectrumFlag.UNUSABLE_SPECTRUM) == 0

    @property
    def is_flagged(self) -> BoolArray:
        return np.any([self.spectrum_flags, *self.target_flags.values()], axis=0)


def get_prediction_columns(state: CalibrationState) -> list[str]:
    target_columns = [column for target in state.targets.values() for column in target.columns]
    return [*target_columns, *SHARED_COLUMNS]


def build_table(state: CalibrationState, result: PredictionResult) -> pd.DataFrame:
    """Assemble the table from blocks, since the constructor costs more than one prediction."""
    blocks: list[tuple[Any, IntArray]] = []

    def append_block(values: Any) -> None:
        """``values`` is one column as an extension array, or a (columns, rows) array."""
        start = blocks[-1][1][-1] + 1 if blocks else 0
        width = len(values) if values.ndim == 2 else 1
        blocks.append((values, np.arange(start, start + width)))

    for name, target in state.targets.items():
        if isinstance(target, ClassificationTarget):
            append_block(_get_predicted_classes(target, result))
        append_block(result.outputs[name].T.copy())
    append_block(result.measures[:, :SPIKE].T.copy())
    flags = render_flags(
        result.spectrum_flags, result.spike_columns, result.target_flags, state.schema
    )
    append_block(pd.array(flags, dtype=_TEXT_DTYPE))
    columns = _make_column_index(tuple(get_prediction_columns(state))).copy()
    return create_dataframe_from_blocks(blocks, result.ids, columns)


@lru_cache(maxsize=32)
def _make_column_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _get_predicted_classes(
    target: ClassificationTarget, result: PredictionResult
) -> LabelArray | pd.api.extensions.ExtensionArray:
    indices = np.nan_to_num(result.outputs[target.name]).argmax(axis=1)
    labels = np.where(result.is_usable, target.classes[indices], np.nan)
    # The dtype is explicit, since pandas cannot infer it if no row is usable.
    return pd.array(labels, dtype=_TEXT_DTYPE) if target.classes.dtype.kind == "O" else labels[None]
