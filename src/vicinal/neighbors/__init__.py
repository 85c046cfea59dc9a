"""Dissimilarities between spectra, and the exact neighbour search."""

from vicinal.neighbors.dissimilarity import METRICS, Dissimilarity
from vicinal.neighbors.results import Neighborhoods
from vicinal.neighbors.search import SpectralNeighbors
lazy from vicinal.neighbors.tables import find_neighbors

__all__ = ["METRICS", "Dissimilarity", "Neighborhoods", "SpectralNeighbors", "find_neighbors"]
