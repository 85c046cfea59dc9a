"""Dependent rows are constructed, so the expected partition is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from shared_data import SHARED, needs_shared

from vicinal.simulate import simulate_library
from vicinal.validation.dependence import (
    DependenceEvidence,
    describe_finding,
    find_dependent_rows,
)


def simulate_scans(sample_count=60, scan_count=3, noise=3e-4, seed=0):
    """Return rescanned spectra, their other columns, and the sample of each row."""
    library = simulate_library(sample_count, 60, seed=seed)
    samples = np.repeat(np.arange(sample_count), scan_count)
    X = library.loc[:, "1100":].to_numpy()[samples]
    X += np.random.default_rng(seed).normal(0, noise, X.shape)
    return X, library.iloc[samples, :4], samples


def simulate_batches(batch_count=25, batch_size=8, seed=0):
    random = np.random.default_rng(seed)
    batches = np.repeat(np.arange(batch_count), batch_size)
    scores = random.normal(size=(batch_count, 8))[batches]
    scores += 0.6 * random.normal(size=scores.shape)
    X = scores @ random.normal(size=(8, 40))
    return X, scores[:, 0] + random.normal(0, 0.1, len(X)), batches


def compute_joined_pair_share(codes, expected_codes):
    is_expected_pair = np.triu(expected_codes[:, None] == expected_codes, 1)
    return (codes[:, None] == codes)[is_expected_pair].mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", ["protein", "material", None])
def test_shuffled_rescans_without_ids_are_found(seed, target):
    X, columns, samples = simulate_scans(seed=seed)
    order = np.random.default_rng(seed).permutation(len(X))
    references = None if target is None else columns[target].to_numpy()[order]
    dependence = find_dependent_rows(X[order], references)
    assert_array_equal(dependence.sample_codes, pd.factorize(samples[order])[0])
    assert "180 rows are replicate scans of 60" in describe_finding(dependence.findings[0])


@pytest.mark.parametrize(
    "pattern", ["S{0}_{1}", "S{0}-{2}", "S{0}{1}", "S{0} ({2})", "s{0}_{2}.txt", "{1}_S{0}"]
)
def test_related_ids_join_scans_whose_spectra_differ_much(pattern):
    X, columns, samples = simulate_scans(noise=0.05)
    ids = [pattern.format(row // 3, "abc"[row % 3], row % 3 + 1) for row in range(len(X))]
    dependence = find_dependent_rows(pd.DataFrame(X, ids), columns["protein"].to_numpy())
    assert_array_equal(dependence.sample_codes, samples)
    assert dependence.findings[0].evidence is DependenceEvidence.RELATED_IDS


def test_rescans_of_part_of_the_library_are_found():
    X, columns, samples = simulate_scans(120)
    rows = np.flatnonzero((samples < 15) | (np.arange(len(X)) % 3 == 0))
    dependence = find_dependent_rows(X[rows], columns["protein"].to_numpy()[rows])
    assert_array_equal(dependence.sample_codes, samples[rows])


def test_rescans_with_coarsely_rounded_values_are_found():
    X, columns, samples = simulate_scans(100)
    dependence = find_dependent_rows(X, columns["protein"].to_numpy().round())
    assert_array_equal(dependence.sample_codes, samples)


@pytest.mark.parametrize("has_ids", [False, True])
def test_samples_whose_values_tie_by_chance_stay_apart(has_ids):
    X, columns, samples = simulate_scans(120, noise=1e-4)
    ids = [f"S{row // 3}_{'abc'[row % 3]}" for row in range(len(X))] if has_ids else None
    dependence = find_dependent_rows(pd.DataFrame(X, ids), columns["protein"].to_numpy().round(1))
    assert_array_equal(dependence.sample_codes, samples)


def test_repacked_samples_with_rescans_are_joined_by_their_values():
    X, columns, samples = simulate_scans(60, scan_count=2, noise=2e-3)
    scans = np.repeat(X, 2, axis=0) + np.random.default_rng(1).normal(0, 1e-5, (240, 60))
    dependence = find_dependent_rows(scans, np.repeat(columns["fat"].to_numpy(), 2))
    assert compute_joined_pair_share(dependence.sample_codes, np.repeat(samples, 2)) == 1


def test_rescans_in_a_small_validation_set_are_found():
    X, columns, samples = simulate_scans(10)
    assert_array_equal(find_dependent_rows(X, columns["fat"].to_numpy()).sample_codes, samples)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("decimals", [3, 1, 0])
@pytest.mark.parametrize("sort_column", [None, "material", "protein"])
def test_independent_rows_stay_apart_when_rounded_or_sorted(seed, decimals, sort_column):
    library = simulate_library(150, 40, seed=seed)
    if sort_column is not None:
        library = library.sort_values(sort_column).set_axis(library.index)
    dependence = find_dependent_rows(
        library.loc[:, "1100":], library["protein"].round(decimals), metadata=library[["material"]]
    )
    assert dependence.findings == ()
    assert dependence.block_count == 150


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("level_count", "factor_count"), [(5, 3), (11, 2), (3, 4)])
def test_designed_mixtures_stay_apart(seed, level_count, factor_count):
    random = np.random.default_rng(seed)
    design = np.indices([level_count] * factor_count).reshape(factor_count, -1).T * 2.5
    strengths = np.array([10, 1, 1, 1])[:factor_count, None]
    X = design @ (strengths * random.normal(size=(factor_count, 50)))
    X += random.normal(0, 0.01, X.shape)
    assert find_dependent_rows(X, design[:, 0]).findings == ()


@pytest.mark.parametrize("seed", range(3))
def test_runs_of_similar_rows_become_blocks_but_not_samples(seed):
    X, y, batches = simulate_batches(seed=seed)
    dependence = find_dependent_rows(X, y)
    assert dependence.findings[-1].evidence is DependenceEvidence.ADJACENT_ROWS
    assert dependence.sample_count == len(X)
    assert compute_joined_pair_share(dependence.block_codes, batches) > 0.8
    assert dependence.block_count >= 20


def test_batch_column_is_found_in_a_shuffled_file():
    X, y, batches = simulate_batches()
    order = np.random.default_rng(0).permutation(len(X))
    metadata = pd.DataFrame({"operator": np.arange(len(X)) % 4, "lot": batches[order]})
    dependence = find_dependent_rows(X[order], y[order], metadata=metadata)
    assert_array_equal(dependence.block_codes, pd.factorize(batches[order])[0])
    assert dependence.explaining_column == "lot"
    assert "the same 'lot'" in describe_finding(dependence.findings[0])


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_do_not_change_the_result(factor):
    X, columns, samples = simulate_scans()
    dependence = find_dependent_rows(factor * X, factor * columns["fat"].to_numpy())
    assert_array_equal(dependence.sample_codes, samples)


@pytest.mark.parametrize("shape", [(1, 5), (6, 1), (7, 30), (30, 2)])
def test_tiny_tables_have_an_answer(shape):
    X = np.random.default_rng(0).normal(size=shape)
    assert find_dependent_rows(X, np.full(len(X), np.nan)).block_count == len(X)


@needs_shared
@pytest.mark.parametrize(
    ("name", "target"), [("fishoil_raman", "iodine"), ("soil_yamsys_mir", "C")]
)
def test_public_replicates_are_found_without_their_ids(name, target):
    table = pd.read_csv(SHARED / "data" / f"{name}.csv.gz", dtype={"id": str})
    samples = pd.factorize(table["id"].str.partition("#")[0])[0]
    dependence = find_dependent_rows(table.filter(regex=r"^-?\d").to_numpy(), table[target])
    assert compute_joined_pair_share(dependence.sample_codes, samples) > 0.95
    assert dependence.sample_count >= 0.9 * (samples.max() + 1)
