"""The options that a calibration was fitted with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationConfig:
    """The arguments of `calibrate`. Those that are objects are stored as descriptions."""

    method: str  # "model" if an estimator was given
    group_column: str | None
    preprocess: str | None  # the given recipe, or None if validation chose one
    model: str | None
    select: bool | int | str | None
    level: float
    cv: int | str | None
    random_state: int | None
    keep_outliers: bool = False
    detect_dependence: bool = True
    n_components: int | None = None
    n_neighbors: int | None = None
