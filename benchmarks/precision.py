"""How far float32 moves local predictions and tuning tables from their float64 values."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.markdown import print_header, print_row
from benchmarks.tasks import iterate_tasks, select_spectra
from vicinal import LocalPLSRegressor
from vicinal.local.plan import EXACT_PRECISION, FOR_TUNING
from vicinal.preprocessing import parse_steps

NEIGHBOR_COUNTS = (50, 100, 300)
COMPONENT_COUNTS = (8, 15, 25)
BANDWIDTHS = (0.5, 1, 2, 4, np.inf)


def measure_changes(model, queries, measured):
    """Return the largest change of a prediction, and the largest relative change of an RMSE."""
    plan = replace(model.build_plan(), bandwidths=BANDWIDTHS)
    default, tuning, exact = (
        model.predict_with_plan(queries, replace(plan, precision=precision))
        for precision in (plan.precision, FOR_TUNING, EXACT_PRECISION)
    )
    tuning_rmse, exact_rmse = (
        np.sqrt(((paths.reshape(len(paths), -1) - measured[:, None]) ** 2).mean(axis=0))
        for paths in (tuning, exact)
    )
    return np.abs(default - exact).max(), np.abs(tuning_rmse / exact_rmse - 1).max()


def main(directory, task_list, only):
    print_header("Task", "Preprocessing", "Prediction (SD)", "Tuning table")
    for task, recipe in product(iterate_tasks(directory, task_list, only), ("none", "snv,d2")):
        if task.is_classification:
            continue
        steps = make_pipeline(*parse_steps(recipe) or ["passthrough"])
        X = steps.fit_transform(select_spectra(task.train).to_numpy())
        queries = steps.transform(select_spectra(task.test).to_numpy())
        y = task.train[task.target].to_numpy()
        measured = task.test[task.target].to_numpy()
        changes = [
            measure_changes(LocalPLSRegressor(k, count, scale=scale).fit(X, y), queries, measured)
            for k, count, scale in product(NEIGHBOR_COUNTS, COMPONENT_COUNTS, (False, True))
        ]
        prediction_change, table_change = np.max(changes, axis=0)
        print_row(task.name, recipe, f"{prediction_change / y.std():.0e}", f"{table_change:.4%}")
