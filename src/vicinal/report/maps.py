"""Charts of the predictions of an image, and the PNG preview that accompanies its map."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
lazy from matplotlib.figure import Figure

from vicinal import plot
from vicinal._core.types import FloatArray, LabelArray
from vicinal.calibration import Calibration, ImagePrediction, RegressionTarget
from vicinal.io import Image
from vicinal.io.outputs import atomic_write, make_signature_kind
from vicinal.report.sections import Chart

PREVIEW_KIND = make_signature_kind("a preview of a map", b"Software\0vicinal")
_MAX_CHARTS_PER_ROW = 4


def build_map_charts(
    calibration: Calibration, image: Image, prediction: ImagePrediction
) -> list[Chart]:
    """Chart each target and its uncertainty, and then the flags."""
    layers = prediction.preview
    extent = (-0.5, image.samples - 0.5, image.lines - 0.5, -0.5)

    def build_chart(
        title: str, values: FloatArray, classes: Sequence[str] | LabelArray | None = None
    ) -> Chart:
        draw = partial(plot.image_layer, values, title, classes=classes, extent=extent)
        return Chart(f"{title}. Masked and unusable pixels are blank.", draw)

    charts = []
    for name, target in calibration.targets.items():
        values, *other_layers = (layers[column] for column in target.columns)
        charts.append(build_chart(name, values, target.classes))
        if isinstance(target, RegressionTarget):
            low, high = other_layers
            charts.append(build_chart(f"{name}: interval width", high - low))
        else:
            charts.append(build_chart(f"{name}: probability", np.max(other_layers, axis=0)))
    return [*charts, build_chart("Flags", layers["flag"], ["no flag", "flagged"])]


def save_map_preview(charts: Sequence[Chart], image: Image, path: Path, *, overwrite: bool) -> None:
    column_count = min(len(charts), _MAX_CHARTS_PER_ROW)
    row_count = math.ceil(len(charts) / column_count)
    row_height = 1 + 3.4 * float(np.clip(image.lines / image.samples, 0.4, 2))
    figure = Figure((5 * column_count, row_height * row_count), layout="constrained")
    for number, chart in enumerate(charts, 1):
        chart.draw(ax=figure.add_subplot(row_count, column_count, number))
    with atomic_write(path, kind=PREVIEW_KIND, overwrite=overwrite) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=130, metadata={"Software": "vicinal"})
