"""Times of the peers that run in Python. Each is tried in all its modes, and the best counts."""

import contextlib
import io
from functools import partial
from itertools import product

from ikpls.fast_cross_validation.numpy import PLS as CrossValidatedPLS
from ikpls.numpy import PLS
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from benchmarks.timing import time_best, time_peer

_UNSCALED = {"scale_X": False, "scale_Y": False}


def time_ikpls_fit(X, y, component_count):
    models = [PLS(algorithm, **_UNSCALED) for algorithm in (1, 2)]
    return min(time_peer(partial(model.fit, X, y, component_count)) for model in models)


def time_ikpls_validation(X, y, component_count, fold_labels):
    """Unlike vicinal's, this validation includes no final fit."""

    def compute_press(measured, predicted):
        return ((predicted - measured) ** 2).sum(axis=1)

    def validate(algorithm, n_jobs):
        model = CrossValidatedPLS(algorithm, **_UNSCALED)
        with contextlib.redirect_stdout(io.StringIO()):
            model.cross_validate(
                X, y, component_count, fold_labels, compute_press, n_jobs=n_jobs, verbose=0
            )

    return min(time_best(partial(validate, *mode)) for mode in product((1, 2), (1, -1)))


def time_scikit_learn_pca_search(X, queries, neighbor_count, component_count):
    def search(solver):
        pca = PCA(component_count, whiten=True, svd_solver=solver)
        index = NearestNeighbors(n_neighbors=neighbor_count).fit(pca.fit_transform(X))
        index.kneighbors(pca.transform(queries))

    return min(time_peer(partial(search, solver)) for solver in ("covariance_eigh", "randomized"))


def time_scikit_learn_cosine_search(X, queries, neighbor_count):
    """Correlation would need the rows centred first, which is left out of this time."""
    index = NearestNeighbors(n_neighbors=neighbor_count, metric="cosine")
    return time_peer(lambda: index.fit(X).kneighbors(queries))
