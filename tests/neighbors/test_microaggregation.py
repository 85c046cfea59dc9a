import numpy as np
import pandas as pd
import pytest

from vicinal.neighbors.microaggregation import average_clusters, cluster_samples


@pytest.mark.parametrize("sample_count", [5, 9, 10, 37, 400])
@pytest.mark.parametrize("max_cluster_count", [3, 1000])
def test_every_cluster_has_five_whole_samples(sample_count, max_cluster_count):
    random = np.random.default_rng(sample_count)
    sample_codes = np.repeat(7 * np.arange(sample_count), random.integers(1, 4, sample_count))
    points = random.standard_t(2, (len(sample_codes), 3))
    codes = cluster_samples(points, sample_codes, max_cluster_count=max_cluster_count)
    table = pd.DataFrame({"cluster": codes, "sample": sample_codes})
    assert table.groupby("cluster")["sample"].nunique().min() >= 5
    assert table.groupby("sample")["cluster"].nunique().max() == 1
    assert codes.max() + 1 == table["cluster"].nunique() <= max_cluster_count


def test_clusters_do_not_span_separate_materials():
    random = np.random.default_rng(0)
    materials = np.repeat([0, 1, 2], [7, 30, 12])
    points = random.normal(size=(49, 2)) + 100 * materials[:, None]
    codes = cluster_samples(points, np.arange(49), max_cluster_count=100)
    assert pd.Series(materials).groupby(codes).nunique().max() == 1


def test_replicates_count_once_in_a_mean():
    values = np.array([1.0, 2.0, 3.0, 10.0, 7.0])
    means = average_clusters(values, np.array([0, 0, 0, 0, 1]), np.array([4, 4, 4, 2, 9]))
    np.testing.assert_allclose(means, [6.0, 7.0])
