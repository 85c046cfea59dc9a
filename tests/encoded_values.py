"""Fitting every public estimator, and storing single values in the encoding of a model file."""

import importlib
import inspect
import pkgutil

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

import vicinal
from vicinal.ensemble.classification import ClassificationTask
from vicinal.ensemble.members.protocol import TrainingSet
from vicinal.ensemble.regression import RegressionTask
from vicinal.ensemble.view_table import build_views
from vicinal.ensemble.views import ViewCache
from vicinal.serialization import decoder, encoder
from vicinal.serialization.archive import open_archive, serialize_manifest, write_archive

# These map one table onto a second table.
TWO_TABLE_ESTIMATORS = {"CanonicalCorrelation", "PiecewiseDirectStandardization"}
RESULT_METHODS = ("predict_proba", "predict", "transform", "kneighbors")


def list_public_estimators():
    members = {}
    for module in pkgutil.iter_modules(vicinal.__path__):
        if module.ispkg and module.name not in ("cli", "plot", "report", "service"):
            package = importlib.import_module(f"vicinal.{module.name}")
            members |= {name: getattr(package, name) for name in getattr(package, "__all__", ())}
    classes = [member for member in members.values() if inspect.isclass(member)]
    # A base class cannot be instantiated, and has only its subclasses' fit.
    return [
        estimator_type
        for estimator_type in classes
        if issubclass(estimator_type, BaseEstimator) and estimator_type.__name__ != "Selector"
    ]


def select_columns(estimator, spectra):
    """Canonical correlation needs fewer columns in both tables together than there are rows."""
    step = 4 if type(estimator).__name__ in TWO_TABLE_ESTIMATORS else 2
    return spectra.X.iloc[:, ::step]


def fit_default_estimator(estimator_type, library):
    estimator = estimator_type()
    X = select_columns(estimator, library)
    if estimator_type.__name__ in TWO_TABLE_ESTIMATORS:
        return estimator.fit(X, X**2)
    return estimator.fit(X, library.target("material" if is_classifier(estimator) else "protein"))


def compute_result(estimator, queries):
    method = next(name for name in RESULT_METHODS if hasattr(estimator, name))
    return getattr(estimator, method)(select_columns(estimator, queries))


def list_candidate_members(library, target_name):
    """Return the unfitted members that the default ensemble tries, and their training set."""
    X = library.X.to_numpy()
    y = library.target(target_name)
    task, Y = (RegressionTask if y.dtype.kind == "f" else ClassificationTask).from_targets(X, y)
    families = task.build_families(build_views(X, library.X.columns.to_numpy(), False), len(X))
    members = [member for family in families for member in family.members]
    return members, TrainingSet(ViewCache(X), Y, 0, np.arange(len(X)))


def write_value(value, path):
    value_encoder = encoder.Encoder()
    content = {"value": value_encoder.encode(value, "value")}
    content["derived_arrays"] = value_encoder.derived_arrays
    write_archive(
        path, serialize_manifest(path, content, value_encoder.arrays), value_encoder.arrays
    )


def read_value(path):
    with open_archive(path) as archive:
        document = archive.read_document()
        return decoder.Decoder(archive, document["derived_arrays"]).decode(document["value"])
