"""Every public estimator matches reference values to spectra by id, in ``fit`` and ``score``."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier, is_regressor

import vicinal
from vicinal.simulate import simulate_library


def list_supervised_estimators():
    public_objects = [getattr(vicinal, name) for name in vicinal.__all__]
    estimators = [
        item()
        for item in public_objects
        if isinstance(item, type) and issubclass(item, BaseEstimator)
    ]
    return [model for model in estimators if is_regressor(model) or is_classifier(model)]


@pytest.mark.parametrize("estimator", list_supervised_estimators(), ids=repr)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_and_score_align_by_id_also_with_pandas_output(estimator):
    library = simulate_library(40, 12, n_materials=2)
    X = library.loc[:, "1100":]
    y = library["material" if is_classifier(estimator) else "protein"]
    shuffled_y = y.sample(frac=1, random_state=0)
    weights = y.rank(method="first")

    with config_context(transform_output="pandas"):
        estimator.fit(X, shuffled_y)
        score = estimator.score(X, shuffled_y, sample_weight=weights[::-1])

    assert score == estimator.score(X, np.asarray(y), sample_weight=np.asarray(weights))
    assert score > estimator.score(X, np.asarray(shuffled_y)) + 0.2
