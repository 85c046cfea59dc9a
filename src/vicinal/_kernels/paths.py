"""Predictions for every component count, from the scores of held-out rows."""

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import kernel
from vicinal._kernels.pls import PLSModels


@kernel
def fill_paths(models: PLSModels, lanes: IntArray, rows: IntArray, paths: FloatArray) -> None:
    """paths[i, a] = the prediction of row ``rows[i]`` by lane ``lanes[i]`` with a components."""
    for i in range(len(rows)):
        lane = lanes[i]
        scores = models.scores[lane, :, rows[i]]
        for target in range(paths.shape[2]):
            prediction = models.y_mean[lane, target]
            y_scale = models.y_scale[lane, target]
            paths[i, 0, target] = prediction
            for component in range(paths.shape[1] - 1):
                y_loading = models.y_loadings[lane, component, target]
                prediction += scores[component] * y_loading * y_scale
                paths[i, component + 1, target] = prediction
