"""The search against the recorded output of resemble."""

import numpy as np
from peer_cases import convert_resemble_dissimilarity, split_case
from shared_data import assert_close, cases

from vicinal import Dissimilarity, SpectralNeighbors


def is_comparable(case):
    return not case["params"].get("pooled")


@cases("resemble", "search_neighbors", where=is_comparable)
def test_search(case):
    params, expected = case["params"], case["expected"]
    X, y, queries, _ = split_case(case, params["reference"] != "train", complete_test=False)
    search = SpectralNeighbors(
        convert_resemble_dissimilarity(params),
        n_neighbors=params.get("k", params.get("k_max")),
        radius=params.get("threshold"),
        min_neighbors=params.get("k_min", 0),
        include=params.get("spike_include"),
        exclude=params.get("spike_exclude"),
    ).fit(X, y if case["target"] else None)
    within = params["queries"] == "self"
    neighborhoods = search.search(
        None if within else queries[params.get("query_subset", slice(None))]
    )
    for query, rows in enumerate(expected["neighbors"]):
        if within and query in params.get("spike_include", []):  # its own neighbour in resemble
            assert neighborhoods.indices[query][:-1].tolist() == [
                row for row in rows if row != query
            ]
            continue
        assert neighborhoods.indices[query].tolist() == rows
        assert_close(neighborhoods.distances[query], expected["dissimilarities"][query])
    dissimilarity = search.dissimilarity_
    assert dissimilarity.n_components_ == expected.get("n_components")
    if "n_k" in expected:
        assert neighborhoods.n_within.tolist() == expected["n_k"]
        assert neighborhoods.n_kept.tolist() == expected["final_n_k"]
    if "opc_rmsd" in expected:
        assert_close(dissimilarity.opc_rmsd_, expected["opc_rmsd"])
    if "explained_variance_ratio" in expected:
        assert_close(dissimilarity.explained_variance_ratio_, expected["explained_variance_ratio"])


@cases("resemble", "pca_component_choice", where=is_comparable)
def test_component_choice(case):
    params, expected, X = case["params"], case["expected"], split_case(case)[0]

    def fit_projection(count, rule="cumulative"):
        settings = {"max_components": params["max"], "scale": params["scale"]}
        return Dissimilarity(
            projection="pca", n_components=count, variance_rule=rule, **settings
        ).fit(X)

    ratios = fit_projection(params["max"]).explained_variance_ratio_
    assert_close(ratios, expected["explained_variance_ratio"])
    by_each = [fit_projection(fraction, "each").n_components_ for fraction in params["var"]]
    assert by_each == expected["n_components_by_var"]
    by_sum = [fit_projection(fraction).n_components_ for fraction in params["cumvar"]]
    assert by_sum == expected["n_components_by_cumvar"]


@cases("resemble", "diss_evaluate", where=is_comparable)
def test_agreement(case):
    X, y, _, _ = split_case(case, complete_train=False)
    score = SpectralNeighbors(convert_resemble_dissimilarity(case["params"])).fit(X).agreement(y)
    expected = case["expected"]
    assert_close(score["rmsd"], expected["rmsd"])
    assert_close(score["r"], expected["r"])
    if np.ndim(y) == 2:
        assert_close(score["standardized_rmsd"].mean(), expected["mean_standardized_rmsd"])
