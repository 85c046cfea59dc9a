"""The neighbours and the coefficients behind predictions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vicinal._core.types import FloatArray
from vicinal.model.protocols import LocallyLinearModel, NeighborhoodModel
from vicinal.model.state import CalibrationState
from vicinal.model.targets import RegressionTarget, Target
from vicinal.neighbors import Neighborhoods, SpectralNeighbors

_GLOBAL_MODEL_NEIGHBOR_COUNT = 10


@dataclass(frozen=True, eq=False)
class Explanation:
    """What lies behind the predictions of one target.

    Attributes
    ----------
    neighbors : DataFrame
        A row per query and neighbour: ``query``, ``rank``, ``neighbor`` (its id), ``position``
        (in the library), ``distance``, ``weight`` and its reference value, under the target's
        name. A global model weighs all rows alike, so its ten nearest are listed, with weight 1.
    coefficients : DataFrame of shape (queries, wavelengths), or None
        They apply to the spectra as `Calibration.preprocessed` gives them. Classes have none.
    intercepts : Series or None
    preprocessing : str
        The recipe of those spectra. ``"none"`` means that the coefficients apply to raw spectra.
    """

    neighbors: pd.DataFrame
    coefficients: pd.DataFrame | None
    intercepts: pd.Series | None
    preprocessing: str = "none"

    @property
    def equations(self) -> pd.DataFrame | None:
        """The columns ``preprocess`` and ``intercept``, then the coefficients."""
        if self.coefficients is None or self.intercepts is None:
            return None
        header = {"preprocess": self.preprocessing, "intercept": self.intercepts.to_numpy()}
        return pd.concat([pd.DataFrame(header, self.coefficients.index), self.coefficients], axis=1)


def explain_predictions(
    state: CalibrationState,
    target: Target,
    spectra: pd.DataFrame,
    *,
    with_coefficients: bool,
    max_neighbors: int | None,
) -> Explanation:
    """``spectra`` must be on the library's axis and instrument."""
    state.require_library("explain")
    features = target.model.transform(spectra)
    neighbors = _build_neighbor_table(target, _find_neighbors(state, target, spectra, features))
    if max_neighbors is not None:
        neighbors = neighbors[neighbors["rank"] <= max_neighbors].reset_index(drop=True)
    preprocessing = target.model.describe_preprocessing()
    if not (with_coefficients and isinstance(target, RegressionTarget)):
        return Explanation(neighbors, None, None, preprocessing)
    equations = _compute_equations(target, features)
    if equations is None:
        return Explanation(neighbors, None, None, preprocessing)
    coefficients, intercepts = equations
    return Explanation(
        neighbors,
        pd.DataFrame(target.correction.slope * coefficients, features.index, features.columns),
        pd.Series(target.adjust_values(intercepts), features.index),
        preprocessing,
    )


def _find_neighbors(
    state: CalibrationState, target: Target, spectra: pd.DataFrame, features: pd.DataFrame
) -> Neighborhoods:
    estimator = target.model.estimator
    if isinstance(estimator, NeighborhoodModel):
        neighborhoods = estimator.neighborhoods(features)
    else:
        detector = state.outlier_detector
        search = SpectralNeighbors(n_neighbors=_GLOBAL_MODEL_NEIGHBOR_COUNT)
        search.fit(detector.reference_scores[target.rows])
        neighborhoods = search.search(detector.components.compute_scores(spectra.to_numpy()))
        neighborhoods = replace(neighborhoods, weights=np.ones_like(neighborhoods.distances))
    return replace(neighborhoods, query_ids=spectra.index.to_numpy(), library_ids=target.ids)


def _build_neighbor_table(target: Target, neighborhoods: Neighborhoods) -> pd.DataFrame:
    table = neighborhoods.to_frame()
    target_rows = table["position"].to_numpy()
    table["position"] = target.rows[target_rows]
    value_column = f"{target.name}_neighbor" if target.name in table else target.name
    table[value_column] = target.values[target_rows]
    return table


def _compute_equations(
    target: RegressionTarget, features: pd.DataFrame
) -> tuple[FloatArray, FloatArray] | None:
    """Return the coefficients and the intercept of each row, before any correction."""
    if isinstance(target.model.estimator, LocallyLinearModel):
        return target.model.estimator.local_coefficients(features)
    linear_model = target.model.get_linear_model()
    if linear_model is None:
        return None
    coefficients = np.tile(np.ravel(linear_model.coef_), (len(features), 1))
    return coefficients, np.full(len(features), linear_model.intercept_)
