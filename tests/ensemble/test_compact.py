import numpy as np
import pytest

from vicinal import LocalPLSRegressor, SpectralEnsemble
from vicinal.ensemble.compact import fit_compact_model
from vicinal.ensemble.members.cell_pls import CellPLSMember, build_local_settings
from vicinal.ensemble.members.protocol import TrainingSet
from vicinal.ensemble.view_table import IDENTITY, build_views
from vicinal.ensemble.views import ViewCache
from vicinal.scoring import make_folds, rmsep
from vicinal.simulate import simulate_library


@pytest.mark.parametrize("estimator", [SpectralEnsemble(cv=3), LocalPLSRegressor(40, 8)], ids=repr)
def test_compact_model_is_nearly_as_accurate_and_knows_its_error(estimator):
    library = simulate_library(400, 30, 2)
    X, y = library.loc[:, "1100":], library["protein"]
    estimator.fit(X[:120], y[:120])
    folds = make_folds(3, X[:120], y[:120])
    compact, validation = fit_compact_model(estimator, X[:120], y[:120], np.arange(120), folds)
    error = rmsep(y[120:], compact.predict(X[120:]))
    assert error < 1.15 * rmsep(y[120:], estimator.predict(X[120:]))
    assert sorted(validation.rows) == list(range(120))
    validation_error = rmsep(y.to_numpy()[validation.rows], validation.predictions)
    assert 0.8 * error < validation_error < 1.6 * error


def test_replicates_count_as_one_sample_in_a_compact_cell():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(12, 6)).repeat(8, axis=0) + generator.normal(0, 1e-3, (96, 6))
    sample_codes = np.arange(96) // 8
    views = (build_views(X, None, has_named_columns=True)[IDENTITY],)
    member = CellPLSMember(views, 0, build_local_settings((15,), (2.0,))).make_compact()
    fitted = member.fit(TrainingSet(ViewCache(X), X[:, :1], 0, sample_codes))
    assert len(fitted.models.centers) == 2
