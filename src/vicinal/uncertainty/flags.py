"""The codes of the flags that a prediction can carry. Arrays of them are integer bit masks."""

from enum import IntFlag


class SpectrumFlag(IntFlag):
    """A property of the spectrum. Bit ``i`` of the first five is `MEASURE_NAMES`[i]."""

    FAR_FROM_CENTER = 1
    NO_SIMILAR_SAMPLE = 2
    SPECTRAL_RESIDUAL = 4
    SPIKE = 8
    WAVELENGTH_SHIFT = 16
    UNUSABLE_SPECTRUM = 32
    SOME_SCANS_UNUSABLE = 64


class TargetFlag(IntFlag):
    """A property of the prediction of one target."""

    UNLIKE_TARGET_SAMPLES = 1
    BELOW_RANGE = 2
    ABOVE_RANGE = 4
    UNLIKE_PREDICTED_CLASS = 8
    SCANS_DISAGREE = 16
