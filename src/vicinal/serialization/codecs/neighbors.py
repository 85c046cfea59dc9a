"""The codecs of the dissimilarities and the neighbour search."""

from vicinal.neighbors import Dissimilarity, SpectralNeighbors
from vicinal.serialization.codec import EstimatorCodec, Field

SEARCH_PARAMS = (
    "dissimilarity",
    Field("neighbor_count", "n_neighbors"),
    "radius",
    "min_neighbors",
    "include",
    "exclude",
    "include_ids",
    "exclude_ids",
    "n_jobs",
)

CODECS = (
    EstimatorCodec(
        "dissimilarity",
        Dissimilarity,
        params=[
            "metric",
            "projection",
            Field("component_count", "n_components"),
            "max_components",
            "center",
            "scale",
            Field("window", is_size=True),
            "variance_rule",
        ],
        state=[
            Field("component_count", "n_components_", is_size=True),
            "mean",
            Field("column_weights", "gain_"),
            "axes",
            "whitening",
            "scores",
            "explained_variance_ratio",
            "opc_rmsd",
        ],
    ),
    EstimatorCodec(
        "neighbor_search",
        SpectralNeighbors,
        params=SEARCH_PARAMS,
        state=["library", "ids", "included", "excluded", "dissimilarity"],
    ),
)
