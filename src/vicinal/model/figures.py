"""The figures of merit of predictions."""

from typing import cast

import pandas as pd

from vicinal._core.arrays import count_distinct
from vicinal._core.types import FloatArray, IntArray, LabelArray
from vicinal.scoring import bias_test, slope_test, summary


def get_replicate_codes(sample_codes: IntArray | None) -> IntArray | None:
    """Return the codes as ``groups`` for a significance test: None if no sample is repeated."""
    if sample_codes is None or count_distinct(sample_codes) == len(sample_codes):
        return None
    return sample_codes


def _count_samples(row_count: int, sample_codes: IntArray | None) -> dict[str, float]:
    sample_count = row_count if sample_codes is None else count_distinct(sample_codes)
    return {"n": sample_count, "n_scans": row_count}


def compute_regression_figures(
    measured: FloatArray, predicted: FloatArray, sample_codes: IntArray | None = None
) -> dict[str, float]:
    """The errors are those of a single scan, while ``n`` and the tests count samples."""
    groups = get_replicate_codes(sample_codes)
    figures = summary(measured, predicted) | _count_samples(len(measured), sample_codes)
    figures["bias_p"] = bias_test(measured, predicted, groups).p_value
    figures["slope_p"] = slope_test(measured, predicted, groups).p_value
    return cast("dict[str, float]", figures)


def compute_classification_figures(
    measured: LabelArray, predicted: LabelArray, sample_codes: IntArray | None = None
) -> dict[str, float]:
    is_correct = pd.Series(measured == predicted)
    return _count_samples(len(measured), sample_codes) | {
        "accuracy": float(is_correct.mean()),
        "error_rate": float(1 - is_correct.mean()),
        "balanced_accuracy": float(is_correct.groupby(measured).mean().mean()),
        "largest_class": float(pd.Series(measured).value_counts(normalize=True).max()),
    }


def compute_confusion_matrix(table: pd.DataFrame) -> pd.DataFrame:
    """Count the rows of a table by its ``measured`` (rows) and ``predicted`` (columns) class."""
    table = table.reset_index(drop=True)
    return pd.crosstab(table["measured"], table["predicted"])


def compute_class_figures(table: pd.DataFrame) -> pd.DataFrame:
    """Return ``n``, ``sensitivity``, ``specificity`` and ``precision`` by class, one against all.

    A figure whose denominator is 0 is NaN.
    """
    confusion = compute_confusion_matrix(table)
    classes = confusion.index.union(confusion.columns).rename("class")
    confusion = confusion.reindex(index=classes, columns=classes, fill_value=0)
    true_positives = pd.Series(confusion.to_numpy().diagonal(), classes)
    measured_counts = confusion.sum(axis=1)
    predicted_counts = confusion.sum(axis=0)
    negative_counts = measured_counts.sum() - measured_counts
    return pd.DataFrame(
        {
            "n": measured_counts,
            "sensitivity": true_positives / measured_counts,
            "specificity": 1 - (predicted_counts - true_positives) / negative_counts,
            "precision": true_positives / predicted_counts,
        }
    )
