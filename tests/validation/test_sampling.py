import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from shared_data import cases, spectra, table
from sklearn import config_context

from vicinal import Spectra
from vicinal.exceptions import VicinalError
from vicinal.preprocessing import SNV
from vicinal.simulate import simulate_library
from vicinal.validation import (
    describe_sets,
    duplex,
    find_dependent_rows,
    kennard_stone,
    split_samples,
)
from vicinal.validation.preparation import prepare_spectra

rng = np.random.default_rng(0)
POINT_SETS = {
    "spectra": simulate_library(1500, 60).loc[:, "1100":].to_numpy(),
    "noise": rng.normal(size=(1100, 80)),
    "far_from_the_origin": 1e6 + rng.normal(size=(1100, 2)),
    "tiny_units": 1e-30 * rng.normal(size=(700, 5)),
    "wide": rng.normal(size=(12, 500)),
}


def select_from_distance_matrix(X, size, set_count, groups=None):
    distances, is_unassigned = cdist(X, X), np.ones(len(X), dtype=bool)
    groups = np.arange(len(X)) if groups is None else groups
    sets, min_distances = [[] for _ in range(set_count)], np.full((set_count, len(X)), np.inf)

    def add_group(set_index, row):
        rows = [row, *(r for r in np.flatnonzero(groups == groups[row]) if r != row)]
        if is_unassigned[row]:
            sets[set_index] += rows
            is_unassigned[rows] = False
            min_distances[set_index] = np.minimum(
                min_distances[set_index], distances[rows].min(axis=0)
            )

    for set_index in range(set_count):
        for row in divmod((distances * np.outer(is_unassigned, is_unassigned)).argmax(), len(X))[
            ::-1
        ]:
            add_group(set_index, row)
    while is_unassigned.any() and min(map(len, sets)) < size:
        set_index = np.argmin([len(members) for members in sets])
        add_group(set_index, np.where(is_unassigned, min_distances[set_index], -1).argmax())
    return sets


@cases("resemble", "kennard_stone")
def test_kennard_stone_equals_prospectr(case):
    X, params = spectra(case["data"])[table(case["data"])["set"] == "train"], case["params"]
    selected = kennard_stone(
        X, params["n_select"], metric=params["metric"], n_components=params.get("n_components")
    )
    assert selected.tolist() == case["expected"]["selected"]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("name", POINT_SETS)
def test_selections_equal_those_from_the_full_distance_matrix(name, grouped):
    X = POINT_SETS[name]
    groups = np.random.default_rng(1).integers(len(X), size=len(X)) if grouped else None
    size = len(X) // 2
    assert [kennard_stone(X, size, groups=groups).tolist()] == select_from_distance_matrix(
        X, size, 1, groups
    )
    assert [rows.tolist() for rows in duplex(X, 0.5, groups=groups)] == select_from_distance_matrix(
        X, size, 2, groups
    )


def test_ties_go_to_the_lowest_row():
    line = np.arange(1500.0)[:, None]
    assert [kennard_stone(line, 1500).tolist()] == select_from_distance_matrix(line, 1500, 1)


def test_mahalanobis_stops_at_the_rank_and_ignores_how_the_columns_are_mixed():
    scores = np.random.default_rng(2).normal(size=(200, 3))
    whitened = np.linalg.qr(scores - scores.mean(axis=0))[0]
    X = 5 + scores @ np.random.default_rng(3).normal(size=(3, 40))
    assert [kennard_stone(X, 50, metric="mahalanobis").tolist()] == select_from_distance_matrix(
        whitened, 50, 1
    )


def test_replicates_stay_together_without_groups():
    X = pd.DataFrame(POINT_SETS["noise"][:60], index=[f"s{row // 3}" for row in range(60)])
    calibration, validation = duplex(X, 14)
    assert len(calibration) == len(validation) == 15
    assert not set(X.index[calibration]) & set(X.index[validation])


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis"])
def test_identical_rows_are_split(metric):
    assert len({*np.concatenate(duplex(np.ones((8, 3)), 4, metric=metric))}) == 8


@pytest.mark.parametrize(
    ("select", "options", "message"),
    [
        (kennard_stone, {"n_select": 13}, "n_select=13, but with 12 samples it must give 2 to 12"),
        (duplex, {"n_select": 0.7}, "n_select=0.7.* 2 to 6"),
        (duplex, {"n_select": 3, "groups": [1] * 12}, "leaves no sample"),
        (kennard_stone, {"n_select": 3, "metric": "cosine"}, "metric='cosine'"),
        (kennard_stone, {"n_select": 3, "n_components": 0}, "n_components=0"),
    ],
)
def test_invalid_parameters_are_rejected(select, options, message):
    with pytest.raises(ValueError, match=message):
        select(POINT_SETS["wide"], **options)


def test_reference_values_are_described_by_set():
    y = pd.Series([1, 2, 3, np.nan, 9], index=list("abcde"), name="fat")
    sets = pd.Series(["train"] * 4 + ["test"], index=y.index)
    description = describe_sets(y, sets[::-1])
    assert description.loc["fat", "train"].tolist() == [3, 1, 2, 1, 1, 1.5, 2, 2.5, 3]
    assert description.equals(describe_sets(y, {"train": [0, 1, 2, 3], "test": [4]}))


def test_pandas_output_leaves_the_selection_unchanged():
    expected = kennard_stone(POINT_SETS["wide"], 5, metric="mahalanobis")
    with config_context(transform_output="pandas"):
        actual = kennard_stone(POINT_SETS["wide"], 5, metric="mahalanobis")
    assert actual.tolist() == expected.tolist()


def test_split_samples_applies_duplex_to_the_preprocessed_rows_with_a_value():
    library = simulate_library(60, 40)
    library.loc[library.index[:4], "fat"] = np.nan
    spectra = Spectra.from_frame(library)
    split = split_samples(spectra, target="FAT", steps=[SNV()])
    X = spectra.X.iloc[4:]
    _, expected_rows = duplex(SNV().fit_transform(X), 14)
    assert split.test.X.equals(X.iloc[np.sort(expected_rows)])
    assert split.sets["set"].value_counts().to_dict() == {"train": 42, "test": 14}
    assert (split.missing_count, split.summary.loc[("fat", "test"), "n"]) == (4, 14)


@pytest.mark.parametrize("method", ["duplex", "Kennard_Stone"])
@pytest.mark.parametrize("target", [None, "fat"])
def test_split_samples_keeps_unlabelled_replicates_together(method, target):
    library = simulate_library(40, 50)
    X = np.repeat(library.loc[:, "1100":].to_numpy(), 3, axis=0)
    X += np.random.default_rng(0).normal(0, 1e-4, X.shape)
    spectra = Spectra(pd.DataFrame(X), pd.DataFrame({"fat": library["fat"].to_numpy().repeat(3)}))

    def count_divided_samples(**options):
        sets = split_samples(spectra, method=method, target=target, **options).sets
        return (sets["set"].groupby(np.arange(120) // 3).nunique() > 1).sum()

    assert count_divided_samples() == 0
    assert count_divided_samples(detect_dependence=False) > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 0.7}, "is 0.7, but with 20 samples, duplex needs a test set of 2 to 10"),
        ({"test_size": 2.5}, "is 2.5"),
        ({"method": "random"}, "method='random'"),
        ({"target": "empty"}, "'empty'"),
    ],
)
def test_split_samples_rejects_invalid_parameters(options, message):
    spectra = Spectra.from_frame(simulate_library(20, 30))
    spectra.meta["empty"] = np.nan
    with pytest.raises(VicinalError, match=message):
        split_samples(spectra, **options)


def test_unusable_spectra_count_as_independent_samples():
    library = simulate_library(40, 50)
    X = np.repeat(library.loc[:, "1100":].to_numpy(), 3, axis=0)
    X += np.random.default_rng(0).normal(0, 1e-4, X.shape)
    fat = library["fat"].to_numpy().repeat(3)
    expected = find_dependent_rows(X, fat).sample_codes
    X = np.vstack([np.full(50, np.nan), X, 1e160 * X[0], np.zeros(50)])
    spectra = Spectra(pd.DataFrame(X), pd.DataFrame({"fat": np.r_[1.5, fat, 2.5, np.inf]}))
    codes = prepare_spectra(spectra, [], None, detect_dependence=True).dependence.sample_codes
    assert codes.tolist() == [0, *(expected + 1), expected.max() + 2, expected.max() + 3]
