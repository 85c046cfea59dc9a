"""Predicting the pixels of an image into an ENVI map."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from distributed import Client

from vicinal._core.types import FilePath, FloatArray
from vicinal.calibration.results import PredictionResult, build_table, get_prediction_columns
from vicinal.calibration.streaming import (
    StreamAccumulator,
    StreamOptions,
    StreamSummary,
    predict_blocks,
)
from vicinal.io import Image, map_writer
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget

_MAX_PREVIEW_SIDE = 800


@dataclass(frozen=True, eq=False)
class ImagePrediction:
    """The result of `Calibration.predict_image`, besides the map itself.

    Attributes
    ----------
    summary : StreamSummary
    preview : dict of arrays of shape (lines, samples)
        Each layer of the map by name, subsampled to at most 800 pixels a side.
    """

    summary: StreamSummary
    preview: dict[str, FloatArray]


def predict_image(
    state: CalibrationState,
    image: Image,
    path: FilePath,
    options: StreamOptions,
    client: Client | None,
    *,
    overwrite: bool,
) -> ImagePrediction:
    """Write one layer per prediction column. A class is its index, and the flag is 0 or 1."""
    names = get_prediction_columns(state)
    classes = {
        name: pd.Index(target.classes)
        for name, target in state.targets.items()
        if isinstance(target, ClassificationTarget)
    }
    stride = math.ceil(max(image.lines, image.samples) / _MAX_PREVIEW_SIDE)
    summary = StreamSummary()
    accumulator = StreamAccumulator(state, summary, options.keep_preview)
    preview_tiles = []
    line = 0
    description = _describe_map(classes)
    with map_writer(path, image, names, description=description, overwrite=overwrite) as write_tile:
        for block in predict_blocks(state, image, options, client, accumulator):
            assert block.pixel_mask is not None
            table = build_table(state, block.result)
            accumulator.add_rows(block.result, table)
            layers = _convert_to_layers(table, block.result, classes)
            write_tile(line, layers, block.pixel_mask)
            tile = np.full((*block.pixel_mask.shape, len(names)), np.nan, np.float32)
            tile[block.pixel_mask] = layers
            preview_tiles.append(tile[-line % stride :: stride, ::stride].copy())
            line += len(tile)
    planes = np.concatenate(preview_tiles).transpose(2, 0, 1)
    return ImagePrediction(summary, dict(zip(names, planes, strict=True)))


def _describe_map(classes: dict[str, pd.Index]) -> str:
    sentences = ["Predictions. flag: 1 marks a pixel that is not to be trusted"]
    for name, labels in classes.items():
        legend = "; ".join(f"{code} is {label}" for code, label in enumerate(labels))
        sentences.append(f"{name}: {legend}")
    return ". ".join(sentences)


def _convert_to_layers(
    table: pd.DataFrame, result: PredictionResult, classes: dict[str, pd.Index]
) -> FloatArray:
    table = table.assign(flag=result.is_flagged)
    for name, labels in classes.items():
        table[name] = labels.get_indexer(table[name])
    layers = table.to_numpy(np.float32, copy=True)
    layers[~result.is_usable] = np.nan
    return layers
