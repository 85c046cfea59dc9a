"""The JSON documents of the HTTP API."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

MAX_SPECTRA_PER_REQUEST = 100_000

type Record = dict[str, float | str | None]


class PredictionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    spectra: Annotated[
        list[list[float | None]],
        Field(
            min_length=1,
            max_length=MAX_SPECTRA_PER_REQUEST,
            fail_fast=True,
            description="One list per spectrum. A spectrum with a null is flagged as unusable.",
        ),
    ]
    wavelengths: Annotated[
        list[FiniteFloat] | list[str] | None,
        Field(description="The axis, or the predictor names. By default, the model's own axis."),
    ] = None
    ids: Annotated[
        list[str | int] | None, Field(description="One per spectrum. By default 1, 2, 3, ...")
    ] = None
    resample: Annotated[
        bool, Field(description="Interpolate spectra that are on another axis.")
    ] = False


class PredictionResponse(BaseModel):
    predictions: Annotated[
        list[Record], Field(description="The columns of `vicinal predict`, for each spectrum.")
    ]
    notes: list[str] = []


class ModelDescription(BaseModel):
    name: str
    sha256: Annotated[str, Field(description="Of the model file.")]
    targets: list[str]
    columns: Annotated[list[str], Field(description="Of a prediction, after its id.")]
    wavelengths: list[float] | list[str]
    axis_unit: str | None
    signal: str | None


class ModelList(BaseModel):
    models: list[ModelDescription]


class Health(BaseModel):
    status: Literal["ok"]
    version: str


class ErrorResponse(BaseModel):
    detail: str
