"""The codecs of the preprocessing steps."""

from vicinal.preprocessing import (
    EMSC,
    MSC,
    SNV,
    Absorbance,
    BaselineRemoval,
    Binning,
    Detrend,
    GapDerivative,
    PiecewiseDirectStandardization,
    RangeCut,
    Resample,
    SavitzkyGolay,
    SpliceCorrection,
)
from vicinal.serialization.codec import EstimatorCodec, Field

_DERIVATIVE_PARAMS = (Field("derivative_order", "deriv", is_size=True), "edges", "spacing")
_SCATTER_STATE = ("reference", "interferents")

CODECS = (
    EstimatorCodec("snv", SNV, ["ddof"]),
    EstimatorCodec("detrend", Detrend, ["degree"]),
    EstimatorCodec("msc", MSC, ["reference"], _SCATTER_STATE),
    EstimatorCodec("emsc", EMSC, ["degree", "reference", "interferents"], _SCATTER_STATE),
    EstimatorCodec(
        "savitzky_golay",
        SavitzkyGolay,
        [Field("window", is_size=True), Field("degree", is_size=True), *_DERIVATIVE_PARAMS],
    ),
    EstimatorCodec(
        "gap_derivative",
        GapDerivative,
        [Field("gap", is_size=True), Field("segment", is_size=True), *_DERIVATIVE_PARAMS],
    ),
    EstimatorCodec("binning", Binning, [Field("size", is_size=True)]),
    EstimatorCodec("absorbance", Absorbance, ["percent", "floor"]),
    EstimatorCodec(
        "baseline_removal", BaselineRemoval, ["method", "smoothness", "asymmetry", "degree"]
    ),
    EstimatorCodec(
        "splice_correction", SpliceCorrection, ["joins", "method", "window", "wavelengths"]
    ),
    EstimatorCodec("range_cut", RangeCut, ["ranges", "wavelengths"]),
    EstimatorCodec("resample", Resample, ["axis", "wavelengths"]),
    EstimatorCodec(
        "piecewise_direct_standardization",
        PiecewiseDirectStandardization,
        params=["window", "penalty", "pooling"],
        state=[
            "target_wavelengths",
            "target_names",
            "penalty",
            "pooling",
            "windows",
            Field("coefficients", "coef_"),
            "intercept",
        ],
    ),
)
