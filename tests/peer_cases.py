"""The settings of the peers' recorded cases, translated into ours."""

import numpy as np
from scipy.signal import savgol_filter
from shared_data import spectra, table

from vicinal import Dissimilarity


def preprocess_case(case):
    """Return the spectra after the case's steps, computed without the package's own filters."""
    X = spectra(case["data"]).to_numpy()
    for step in case["preprocess"]:
        if step["step"] in ("snv", "snv_detrend"):
            X = (X - X.mean(1, keepdims=True)) / X.std(1, ddof=step.get("ddof", 1), keepdims=True)
        if step["step"] == "snv_detrend":
            basis = np.linalg.qr(np.vander(np.linspace(-1, 1, X.shape[1]), step["degree"] + 1))[0]
            X = X - X @ basis @ basis.T
        if step["step"] == "savgol":
            X = savgol_filter(X, step["window"], step["degree"], step["deriv"], mode="nearest")
            if step.get("edges") != "nearest":
                X = X[:, step["window"] // 2 : -(step["window"] // 2)]
        if step["step"] in ("every_nth_column", "take_columns"):
            X = X[:, step.get("start", 0) :: step.get("n") or step["stride"]]
    return X


def split_case(case, complete_train=True, complete_test=True):
    X = preprocess_case(case)
    frame = table(case["data"])
    y = frame[case["target"]] if case["target"] else frame["set"]
    is_complete = np.asarray(y.notna()).reshape(len(X), -1).all(axis=1)
    train = (frame["set"] == "train").to_numpy() & (is_complete | (not complete_train))
    test = (frame["set"] == "test").to_numpy() & (is_complete | (not complete_test))
    return X[train], y.to_numpy()[train], X[test], y.to_numpy()[test]


def convert_jchemo_settings(params):
    names = {"eucl": "euclidean", "mah": "mahalanobis", "sam": "angle", "cos": "cosine"}
    component_count = params.get("nlvdis") or None
    dissimilarity = Dissimilarity(
        names.get(params["metric"], "correlation"),
        projection="pls" if component_count else None,
        n_components=component_count,
        scale=params["scal"],
    )
    return {
        "dissimilarity": dissimilarity,
        "n_neighbors": params["k"],
        "bandwidth": np.array(params["h"], dtype=float).tolist(),
        "cutoff": params["criw"],
        "squared": params["squared"],
        "weight_floor": params["tolw"],
        "scale": params["scal"],
    }


def convert_resemble_dissimilarity(params):
    name = params["dissimilarity"]
    rule = params.get("n_components")
    settings = {"center": params["center"], "scale": params["scale"]}
    if rule is None:
        metric = "angle" if name == "cosine" else name
        return Dissimilarity(metric, window=params.get("window"), **settings)
    return Dissimilarity(
        "mahalanobis",
        projection=name,
        n_components=rule.get("n") or rule.get("value") or "opc",
        max_components=rule.get("max", 40),
        variance_rule="each" if rule["rule"] == "var" else "cumulative",
        **settings,
    )
