"""Estimating the spectral offset of another instrument, from samples that are not paired."""

import numpy as np

from vicinal._core.types import FloatArray, IntArray
from vicinal.uncertainty.outliers import OutlierDetector
from vicinal.uncertainty.score_index import ScoreIndex

_ITERATION_COUNT = 10


def estimate_instrument_offset(
    detector: OutlierDetector, spectra: FloatArray, sample_codes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the offset, and the spectra minus the offset that the other samples give.

    The difference of the means would include the difference in composition. So, as in the
    iterative closest point algorithm, each spectrum is compared with its nearest library sample.
    The iteration starts both from no offset and from that difference, and the closer fit wins.
    """
    components = detector.components
    leading = slice(components.leading_count)
    reconstruction = components.score_sds[leading, None] * components.loadings[leading]
    reconstruction = reconstruction / components.column_weights
    index = ScoreIndex(detector.reference_scores, 1)

    def iterate(offset: FloatArray) -> tuple[float, FloatArray]:
        for _ in range(_ITERATION_COUNT):
            squared_distances, nearest = index.find_nearest(
                components.compute_scores(spectra - offset)
            )
            partners = components.mean + detector.reference_scores[nearest[:, 0]] @ reconstruction
            offset = (spectra - partners).mean(axis=0)
        return float(squared_distances.mean()), spectra - partners

    starts = (np.zeros(spectra.shape[1]), spectra.mean(axis=0) - components.mean)
    _, differences = min(map(iterate, starts), key=lambda fit: fit[0])
    held_out_spectra = np.empty_like(spectra)
    for code in np.unique(sample_codes):
        is_held_out = sample_codes == code
        held_out_spectra[is_held_out] = spectra[is_held_out] - differences[~is_held_out].mean(
            axis=0
        )
    return differences.mean(axis=0), held_out_spectra
