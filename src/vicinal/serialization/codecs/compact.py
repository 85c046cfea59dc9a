"""The codecs of the steps and linear models of a compact calibration."""

from vicinal.model.compact import (
    ColumnSelection,
    LinearEquation,
    LinearProjection,
    SoftmaxEquation,
)
from vicinal.serialization.codec import EstimatorCodec, Field

_EQUATION = (Field("coefficients", "coef_"), "intercept")

CODECS = (
    EstimatorCodec("column_selection", ColumnSelection, ["columns"]),
    EstimatorCodec("linear_projection", LinearProjection, state=_EQUATION),
    EstimatorCodec("linear_equation", LinearEquation, state=_EQUATION),
    EstimatorCodec("softmax_equation", SoftmaxEquation, state=[*_EQUATION, "classes"]),
)
