"""Ranges of PLS component counts. A mean over a range has less variance than a single count."""

from collections.abc import Sequence

import numpy as np

from vicinal._core.types import FloatArray

# Inclusive (first, last) pairs.
type ComponentRanges = tuple[tuple[int, int], ...]

LOCAL_COMPONENT_RANGES = ((1, 3), (2, 5), (3, 8), (5, 11), (7, 15), (10, 19), (14, 24))


def get_max_component_count(ranges: ComponentRanges) -> int:
    return max(last for _, last in ranges)


def build_averaging_matrix(ranges: ComponentRanges) -> FloatArray:
    """Return the matrix that maps a path over 0, 1, ... components to its mean over each range."""
    counts = np.arange(get_max_component_count(ranges) + 1)
    is_inside = np.array([(first <= counts) & (counts <= last) for first, last in ranges])
    return is_inside / is_inside.sum(axis=1, keepdims=True)


def format_range(values: Sequence[float]) -> str:
    """Return "low-high", or a single number if the values are equal."""
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g}-{high:g}"


def describe_neighborhoods(
    distance: str, neighbor_counts: Sequence[int], bandwidths: Sequence[float]
) -> str:
    return f"by {distance}, k {format_range(neighbor_counts)}, h {format_range(bandwidths)}"


def describe_components(ranges: ComponentRanges, scale: bool) -> str:
    counts = [count for limits in ranges for count in limits]
    text = f"{format_range(counts)} components"
    return f"{text}, scaled" if scale else text
