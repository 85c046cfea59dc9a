import numpy as np
import pandas as pd
import pytest
from shared_data import cases, table
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedKFold,
)

from vicinal.exceptions import VicinalError
from vicinal.scoring import (
    HoldOut,
    RandomFolds,
    SystematicSplit,
    VenetianBlinds,
    make_adaptive_folds,
    make_folds,
    replicate_groups,
)

X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30)), index=[f"s{i}" for i in range(12)])
y = pd.Series(np.arange(12.0)[::-1], index=X.index)
farms = pd.Series(list("aabbccddeeff"), index=X.index)


def list_test_rows(folds):
    return [test.tolist() for _, test in folds]


def load_library(case):
    rows, params = table(case["data"]), case["params"]
    rows = rows[rows["set"] == "train"] if params["fit_rows"] == "train" else rows
    return rows.loc[:, params["first_predictor"] :].iloc[:, : params["n_predictors"]], rows[
        case["target"]
    ]


@cases("mdatools", "ipls", where=lambda case: case["expected"]["fold_of_row"])
def test_venetian_blinds_equal_mdatools(case):
    recorded = np.array(case["expected"]["fold_of_row"])
    folds = make_folds(case["params"]["n_folds"], *load_library(case))
    assert list_test_rows(folds) == [
        np.flatnonzero(recorded == f).tolist() for f in np.unique(recorded)
    ]


@cases(
    "pls", "pls_cv", "pcr_cv", where=lambda case: case["params"]["validation"] == "leave_one_out"
)
def test_leave_one_out_has_one_fold_per_row_as_in_r(case):
    assert list_test_rows(make_folds("loo", *load_library(case))) == [
        [i] for i in range(case["params"]["n_folds"])
    ]


def test_venetian_blinds_rank_by_the_first_target_with_ties_in_row_order():
    targets = np.c_[[2, 1, 1, 0, 2, 1], np.arange(6)]
    assert list_test_rows(make_folds(3, np.eye(6), targets)) == [[3, 5], [0, 1], [2, 4]]


def test_labels_are_spread_over_the_folds():
    labels = np.array(list("ab") * 6)
    assert all(sorted(labels[test]) == list("aaabbb") for _, test in make_folds(2, X, labels))


def test_groups_are_ranked_by_their_mean_and_matched_by_id():
    folds = make_folds(3, X, y.sort_values(), farms.sample(frac=1, random_state=0))
    assert list_test_rows(folds) == [[4, 5, 10, 11], [2, 3, 8, 9], [0, 1, 6, 7]]


@pytest.mark.parametrize("cv", [3, "loo", VenetianBlinds(3), RandomFolds(3, 4), SystematicSplit()])
@pytest.mark.parametrize("seed", range(3))
def test_groups_repeated_ids_and_identical_spectra_are_never_separated(cv, seed):
    rng = np.random.default_rng(seed)
    source, ids, groups = rng.integers(200, size=(3, 60))
    spectra = pd.DataFrame(rng.normal(size=(200, 40))[source], index=ids.astype(str))
    for train, test in make_folds(cv, spectra, rng.normal(size=60), groups):
        assert sorted([*train, *test]) == list(range(60))
        assert not any(set(key[train]) & set(key[test]) for key in (source, ids, groups))


def test_only_true_replicates_are_merged():
    spectra = np.zeros((4, 64))
    spectra[1, 3], spectra[2, 8], spectra[3, 3] = 1e-300, -0.0, 1.0
    assert replicate_groups(spectra).tolist() == [0, 1, 0, 2]
    for index in ([0, 1, 0, 1], ["", "", None, None]):
        assert replicate_groups(pd.DataFrame(np.eye(4), index=index)).tolist() == [0, 1, 2, 3]
    assert list_test_rows(VenetianBlinds(2).split(np.zeros(4))) == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("cv", "groups"), [(KFold(3), None), (GroupKFold(3), farms), (StratifiedKFold(2), None)]
)
def test_scikit_learn_splitters_keep_their_folds(cv, groups):
    expected = list(cv.split(X, y > 5, groups))
    assert list_test_rows(make_folds(cv, X, y > 5, groups)) == list_test_rows(expected)
    assert list_test_rows(make_folds(iter(expected), X, y, groups)) == list_test_rows(expected)


def test_single_splitters_select_the_expected_rows():
    assert list_test_rows(SystematicSplit(3).split(X[:11], y[:11])) == [[0, 5, 10]]
    assert list_test_rows(HoldOut([7, 2]).split(X)) == [[2, 7]]
    assert list_test_rows(HoldOut(y.sort_values() < 2).split(X)) == [[10, 11]]


def test_random_folds_differ_between_repeats_and_repeat_with_the_seed():
    folds = list_test_rows(RandomFolds(3, 2).split(X))
    assert folds == list_test_rows(RandomFolds(3, 2).split(X))
    assert folds[:3] != folds[3:]
    assert np.bincount(np.concatenate(folds)).tolist() == [2] * 12


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "cv", [VenetianBlinds(3), RandomFolds(2, 2), SystematicSplit(), HoldOut([0, 1, 2, 3])]
)
def test_splitters_work_in_a_grid_search(cv, routing):
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=cv).fit(X, y, groups=farms)
    assert search.n_splits_ == len(make_folds(cv, X, y, farms))


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (13, None, "cv=13, but the library has 12 samples; use 12 folds or fewer"),
        (10, farms, "cv=10, but the library has 6 groups"),
        (1, None, "cv=1"),
        (2.5, None, "cv=2.5"),
        ("kfold", None, "cv='kfold'"),
        (3, farms.where(y != 8), "group of sample 's3' is missing"),
        (KFold(4), farms, "group 'b' in both"),
        (HoldOut([0]), farms, "group 'a' in both"),
        (HoldOut([12]), None, "row 12"),
        (SystematicSplit(12), None, "test_size=12"),
        ([([0, 1], [1, 2])], None, "sample 's1' in both"),
        ([([0, 1], [])], None, "without samples"),
        ([], None, "no folds"),
        ([0, 1, 2], None, "12 samples, but cv has 3"),
        ([0] * 12, None, "without samples"),
        ([0, 1] * 6, farms, "group 'a' in both"),
        ([0, 1, np.nan] * 4, None, "cv needs a label for every sample"),
    ],
)
def test_invalid_folds_are_rejected(cv, groups, message):
    with pytest.raises(VicinalError, match=message):
        make_folds(cv, X, y, groups)


def test_leave_one_out_of_a_large_library_shares_its_memory():
    rows = np.arange(20_000)
    folds = make_folds("loo", rows[:, None], None, rows % 10_000)
    assert len(folds) == 10_000
    assert np.shares_memory(folds[0][0], folds[1][0])
    for group in (0, 77, 9_999):
        train, test = folds[group]
        assert test.tolist() == [group, group + 10_000]
        np.testing.assert_array_equal(np.sort(train), np.delete(rows, test))


def test_fold_labels_equal_predefined_split():
    labels = np.array([2, 0, -1, 1] * 3)
    expected = list_test_rows(PredefinedSplit(labels).split())
    by_id = pd.Series(labels, index=X.index).sample(frac=1, random_state=0)
    for cv in (labels, labels.tolist(), labels.astype(float), by_id):
        assert list_test_rows(make_folds(cv, X, y)) == expected
    assert list_test_rows(make_folds(farms, X, y)) == np.arange(12).reshape(6, 2).tolist()


def test_only_the_default_fold_count_adapts():
    assert len(make_adaptive_folds(10, X, y)) == 10
    assert len(make_adaptive_folds(10, X, y, farms)) == 6
    with pytest.raises(VicinalError, match="cv=9, but the library has 6 groups"):
        make_adaptive_folds(9, X, y, farms)
