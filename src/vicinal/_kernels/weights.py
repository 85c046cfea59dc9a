"""The weights of a query's neighbours, from their distances."""

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal._kernels.compilation import kernel, subkernel
from vicinal._kernels.vectors import scale_vector

# The ratio of the standard deviation to the MAD of a normal distribution.
_MAD_TO_DEVIATION = 1.4826
# A smaller dispersion, relative to the median distance, is rounding noise.
_TIE_TOLERANCE = 1e-12


@subkernel
def _copy_sorted(values: FloatArray, count: int, out: FloatArray) -> None:
    """Insertion sort takes linear time here, since only spiked rows are out of order."""
    for i in range(count):
        j = i
        while j > 0 and out[j - 1] > values[i]:
            out[j] = out[j - 1]
            j -= 1
        out[j] = values[i]


@subkernel
def _compute_median_and_mad(sorted_values: FloatArray, count: int) -> tuple[float, float]:
    median = (sorted_values[(count - 1) // 2] + sorted_values[count // 2]) / 2
    # Merging outwards from the median visits the deviations in ascending order.
    lower = (count - 1) // 2
    upper = (count + 1) // 2
    deviation = previous_deviation = 0.0
    for _ in range(count // 2 + 1):
        previous_deviation = deviation
        lower_deviation = median - sorted_values[lower] if lower >= 0 else np.inf
        if upper == count or lower_deviation <= sorted_values[upper] - median:
            deviation = lower_deviation
            lower -= 1
        else:
            deviation = sorted_values[upper] - median
            upper += 1
    return median, deviation if count % 2 else (previous_deviation + deviation) / 2


@kernel
def compute_weights(
    distances: FloatArray,
    counts: IntArray,
    bandwidths: FloatArray,
    cutoff: float,
    weight_floor: float,
    weights: FloatArray,
) -> None:
    """w = max(exp(-(d - min d) / (h s)), weight_floor), with s = 1.4826 MAD(d).

    Beyond median(d) + cutoff s the weight is ``weight_floor``, and a bandwidth of NaN gives equal
    weights. ``weights`` is (queries, sizes, bandwidths, neighbours). It must be zero on entry, and
    sums to 1 along its last axis on return.
    """
    sorted_distances = np.empty(distances.shape[1])
    for query in range(len(distances)):
        query_distances = distances[query]
        for size in range(counts.shape[1]):
            count = counts[query, size]
            _copy_sorted(query_distances, count, sorted_distances)
            median, dispersion = _compute_median_and_mad(sorted_distances, count)
            # If more than half of the distances are tied, use the mean absolute deviation.
            if not dispersion > _TIE_TOLERANCE * median:
                dispersion = 0.0
                for i in range(count):
                    dispersion += abs(query_distances[i] - median) / count
            if not dispersion > _TIE_TOLERANCE * median:
                dispersion = np.inf
            deviation = _MAD_TO_DEVIATION * dispersion
            max_distance = median + cutoff * deviation if deviation < np.inf else np.inf
            for lane in range(len(bandwidths)):
                lane_weights = weights[query, size, lane, :count]
                decay_rate = 1 / (bandwidths[lane] * deviation)
                for i in range(count):
                    if np.isnan(bandwidths[lane]):
                        lane_weights[i] = 1.0
                    elif query_distances[i] <= max_distance:
                        exponent = (sorted_distances[0] - query_distances[i]) * decay_rate
                        lane_weights[i] = max(np.exp(exponent), weight_floor)
                    else:
                        lane_weights[i] = weight_floor
                scale_vector(lane_weights, 1 / float(lane_weights.sum()))
