"""The rows and columns that a recorded case of R's pls, chemometrics or mdatools was run on."""

import numpy as np
from shared_data import table
from sklearn.decomposition import PCA


def load_recorded_case(case):
    """Return X and y of the fitted rows, then X and y of the test rows (or of all rows)."""
    data, params = table(case["data"]), case["params"]
    first_column = list(data.columns).index(str(params["first_predictor"]))
    X = data.iloc[:, first_column : first_column + params["n_predictors"]].to_numpy(dtype=float)
    y = data[case["target"]].to_numpy(dtype=float)
    is_training = is_test = np.ones(len(X), dtype=bool)
    if params["fit_rows"] == "train":
        is_training, is_test = (
            (data["set"] == "train").to_numpy(),
            (data["set"] == "test").to_numpy(),
        )
    for step in case["preprocess"]:
        if step["step"] == "autoscale_targets_once":
            y = (y - y[is_training].mean(axis=0)) / y[is_training].std(axis=0, ddof=1)
        elif step["step"] == "select_variables":
            X = X[:, step["indices"]]
        else:
            X = PCA(step["n_components"], svd_solver="full").fit(X[is_training]).transform(X)
    assert is_training.sum() == params["n_fit_rows"]
    return X[is_training], y[is_training], X[is_test], y[is_test]
