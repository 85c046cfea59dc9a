"""Simulated near-infrared libraries of mixed materials, for the demo, docs and tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vicinal._core.checks import check_count, check_number
from vicinal._core.types import FloatArray

TARGETS = ("protein", "fat", "moisture")
_MATERIALS = ("wheat", "barley", "maize", "soy", "rapeseed", "pea", "oat", "lupin")
# The usual overtone and combination bands of each constituent: centre (nm), width (nm), height.
_BANDS = {
    "protein": [
        (1190, 30, 0.15),
        (1510, 35, 0.5),
        (1690, 20, 0.3),
        (2055, 28, 0.8),
        (2180, 30, 0.9),
    ],
    "fat": [(1210, 22, 0.4), (1725, 16, 0.8), (1762, 15, 0.55), (2308, 16, 1.3), (2348, 16, 1.0)],
    "moisture": [(1160, 35, 0.2), (1450, 45, 1.2), (1790, 45, 0.2), (1935, 42, 2.4)],
    "starch": [
        (1200, 35, 0.15),
        (1465, 55, 0.45),
        (1575, 50, 0.3),
        (2100, 55, 0.8),
        (2490, 70, 1.0),
    ],
    "fibre": [(1490, 50, 0.4), (1680, 30, 0.2), (1820, 40, 0.2), (2270, 30, 0.7), (2335, 25, 0.6)],
}
# The range of a material's typical composition, in percent, for the constituents above.
_MIN_COMPOSITION = np.array([9.0, 3.0, 8.0, 25.0, 5.0])
_MAX_COMPOSITION = np.array([28.0, 16.0, 13.0, 45.0, 15.0])
_MINOR_CONSTITUENT_COUNT = 6
# Standard deviations. Those of the composition and the gain are of logarithms.
_REFERENCE_ERROR_SD = np.array([0.15, 0.1, 0.08])
_DETECTOR_NOISE_SD = 1e-4
_COMPOSITION_SD = 0.16
_GAIN_SD = 0.08
# The coefficients of the quadratic baseline, highest power first.
_BASELINE_MEANS = (0.08, 0.1, 0.25)
_BASELINE_SDS = (0.01, 0.015, 0.03)
_FIRST_WAVELENGTH = 1100
_WAVELENGTH_SPAN = 1400
# Materials have their own seed, so that they are the same in every library.
_MATERIAL_SEED = 1100
_BLOCK_VALUE_COUNT = 1 << 18


class _Material(NamedTuple):
    composition: FloatArray
    absorptivities: FloatArray  # constituents x wavelengths, per percent
    saturation: float


def simulate_library(
    n_samples: int = 600,
    n_wavelengths: int = 350,
    n_materials: int = 6,
    seed: int | None = 0,
    *,
    nonlinearity: float = 1.0,
    noise: float = 1.0,
) -> pd.DataFrame:
    """Simulate a library of raw absorbance spectra with reference values.

    Each material has its own typical composition, minor constituents, band shifts and
    saturation, so that no single linear model fits them all. Each sample adds its own scatter,
    baseline and detector noise.

    Parameters
    ----------
    n_samples : int, default=600
    n_wavelengths : int, default=350
        Evenly spaced from 1100 nm to just under 2500 nm; 700 gives a step of 2 nm.
    n_materials : int, default=6
    seed : int or None, default=0
        The seed of the samples. The materials stay the same, so another seed gives new samples
        that a calibration on the first can predict.
    nonlinearity : float, default=1
        Scales the band shifts, the saturation and the multiplicative scatter. With 0, the
        spectra are linear in the composition.
    noise : float, default=1
        Scales the detector noise and the error of the reference values.

    Returns
    -------
    DataFrame
        Indexed by ``id``, with the columns ``material``, ``protein``, ``fat`` and ``moisture``
        (in percent), then one per wavelength, named as in a CSV file: ``"1100"``, ...

    Examples
    --------
    >>> library = simulate_library(50, 100)
    >>> X, y = library.loc[:, "1100":], library["protein"]
    >>> X.shape
    (50, 100)
    """
    check_count("n_samples", n_samples)
    check_count("n_wavelengths", n_wavelengths)
    check_count("n_materials", n_materials)
    check_number("nonlinearity", nonlinearity, 0, 3)
    check_number("noise", noise)
    axis = _FIRST_WAVELENGTH + _WAVELENGTH_SPAN / n_wavelengths * np.arange(n_wavelengths)
    rng = np.random.default_rng(seed)
    material_indices = rng.permutation(n_samples) % n_materials
    spectra = np.empty((n_samples, n_wavelengths))
    targets = rng.normal(0, noise * _REFERENCE_ERROR_SD, (n_samples, len(TARGETS)))
    block_size = max(1, _BLOCK_VALUE_COUNT // n_wavelengths)
    for material_index in range(min(n_materials, n_samples)):
        material = _make_material(material_index, axis, nonlinearity)
        rows = np.flatnonzero(material_indices == material_index)
        variation = rng.lognormal(0, _COMPOSITION_SD, (len(rows), len(material.composition)))
        concentrations = material.composition * variation
        targets[rows] += concentrations[:, : len(TARGETS)]
        for start in range(0, len(rows), block_size):
            block = slice(start, start + block_size)
            absorbance = _simulate_absorbance(concentrations[block], material, nonlinearity, rng)
            absorbance += rng.normal(0, noise * _DETECTOR_NOISE_SD, absorbance.shape)
            spectra[rows[block]] = absorbance

    digit_count = max(4, len(str(n_samples)))
    ids = pd.Index([f"S{row + 1:0{digit_count}d}" for row in range(n_samples)], name="id")
    library = pd.DataFrame(spectra, ids, [f"{wavelength:.8g}" for wavelength in axis], copy=False)
    material_names = list(_MATERIALS)
    material_names += [f"material {index + 1}" for index in range(len(_MATERIALS), n_materials)]
    library.insert(0, "material", np.array(material_names)[material_indices])
    for index, name in enumerate(TARGETS):
        library.insert(index + 1, name, targets[:, index].round(3))
    return library


def _compute_absorptivity(bands: FloatArray, axis: FloatArray) -> FloatArray:
    """Return the sum of Gaussian bands (centre, width, height), per percent."""
    centre, width, height = bands.T[:, :, None]
    return (height * np.exp(-0.5 * ((axis - centre) / width) ** 2)).sum(axis=0) / 100


def _make_material(material_index: int, axis: FloatArray, nonlinearity: float) -> _Material:
    rng = np.random.default_rng([_MATERIAL_SEED, material_index])
    absorptivities = []
    for nominal_bands in _BANDS.values():
        # The sample matrix shifts the bands of a constituent and changes their intensity.
        bands = np.array(nominal_bands, dtype=float)
        bands[:, 0] += nonlinearity * rng.normal(0, 6, len(bands))
        bands[:, 2] *= np.exp(nonlinearity * rng.normal(0, 0.2, len(bands)))
        absorptivities.append(_compute_absorptivity(bands, axis))
    for _ in range(_MINOR_CONSTITUENT_COUNT):
        bands = rng.uniform(low=(1100, 20, 0.2), high=(2500, 60, 0.8), size=(4, 3))
        absorptivities.append(_compute_absorptivity(bands, axis))
    major_composition = rng.uniform(_MIN_COMPOSITION, _MAX_COMPOSITION)
    minor_composition = rng.uniform(1, 3, _MINOR_CONSTITUENT_COUNT)
    return _Material(
        composition=np.concatenate([major_composition, minor_composition]),
        absorptivities=np.array(absorptivities),
        saturation=nonlinearity * rng.uniform(0.2, 1.2),
    )


def _simulate_absorbance(
    concentrations: FloatArray, material: _Material, nonlinearity: float, rng: np.random.Generator
) -> FloatArray:
    """Apply Beer's law, then saturation, multiplicative scatter and a quadratic baseline."""
    sample_count = len(concentrations)
    absorbance = concentrations @ material.absorptivities
    absorbance /= 1 + material.saturation * absorbance
    absorbance *= rng.lognormal(0, _GAIN_SD * nonlinearity, (sample_count, 1))
    baseline_basis = np.vander(np.linspace(0, 1, absorbance.shape[1]), len(_BASELINE_MEANS)).T
    coefficients = rng.normal(_BASELINE_MEANS, _BASELINE_SDS, (sample_count, len(_BASELINE_MEANS)))
    return absorbance + coefficients @ baseline_basis
