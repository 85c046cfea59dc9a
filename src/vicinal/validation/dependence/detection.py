"""Applying the tests for replicate scans, and then those for batches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from vicinal._core.axis import is_positional, parse_wavelengths
from vicinal._core.checks import align_rows, check_spectra, get_sample_ids, preserve_frame
from vicinal._core.types import FloatArray, IntArray, LabelArray, TableLike
from vicinal.scoring import replicate_groups
from vicinal.validation.dependence.batches import (
    find_adjacent_runs,
    find_explaining_column,
    find_labelled_batches,
)
from vicinal.validation.dependence.findings import Dependence, DependenceEvidence, DependenceFinding
from vicinal.validation.dependence.replicates import (
    Candidates,
    References,
    find_equal_values,
    find_related_ids,
    find_similar_spectra,
    iterate_id_stems,
)
from vicinal.validation.dependence.statistics import (
    NeighborGraph,
    Partition,
    RateComparison,
    get_first_rows,
)
from vicinal.validation.embedding import Embedding, average_by_code

_COMPONENT_COUNT = 20
_MIN_SAMPLE_COUNT = 6
_MIN_GROUP_COUNT = 3
_REPLICATE_TESTS = frozendict(
    {
        DependenceEvidence.RELATED_IDS: find_related_ids,
        DependenceEvidence.SIMILAR_SPECTRA: find_similar_spectra,
        DependenceEvidence.EQUAL_VALUES: find_equal_values,
    }
)


def find_dependent_rows(
    X: TableLike, references: TableLike | None = None, *, metadata: pd.DataFrame | None = None
) -> Dependence:
    """Find replicate scans under any ids, and batches of similar samples.

    Each kind of evidence is tested against chance, so rounded values, designed mixtures and a
    file that is sorted by material do not count.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, wavelengths)
        In the order of the file. A DataFrame's index holds the ids.
    references : array, Series or DataFrame of shape (rows[, targets]), optional
        Numeric reference values, which may be missing, and classes as text.
    metadata : DataFrame, optional
        Other columns, in the same row order, that may name a batch, a date or a site.

    Examples
    --------
    >>> from vicinal.simulate import simulate_library
    >>> library = simulate_library(40, 50)
    >>> scans = np.repeat(library.loc[:, "1100":].to_numpy(), 3, axis=0)
    >>> scans += np.random.default_rng(0).normal(0, 1e-4, scans.shape)
    >>> find_dependent_rows(scans, np.repeat(library["protein"].to_numpy(), 3)).sample_count
    40
    """
    values = check_spectra(X)
    codes = replicate_groups(preserve_frame(X, values))
    findings = []
    if codes.max() + 1 < len(codes):
        duplicates = Partition(codes, RateComparison(1.0, 0.0, 0.0))
        findings.append(
            _summarize(DependenceEvidence.DUPLICATES, duplicates, np.arange(len(codes)))
        )
    if codes.max() + 1 < _MIN_SAMPLE_COUNT:
        return Dependence(codes, codes, tuple(findings))

    points = _embed_spectra(X, values)
    ids = get_sample_ids(X)
    row_references = _split_references(X, references, len(values))
    sample_codes = codes
    graphs = _build_graphs(points, sample_codes)
    # Each test sees the samples that the earlier ones joined. Equal values come last, because they
    # also occur by chance.
    for evidence, find_replicates in _REPLICATE_TESTS.items():
        rows = get_first_rows(sample_codes)
        if len(rows) < _MIN_SAMPLE_COUNT:
            break
        partition = find_replicates(Candidates(ids[rows], row_references.take(rows), graphs))
        if partition is not None:
            findings.append(_summarize(evidence, partition, sample_codes))
            sample_codes = partition.codes[sample_codes]
            graphs = _build_graphs(points, sample_codes)
    has_detected_replicates = sample_codes.max() < codes.max()
    if sample_codes.max() + 1 < _MIN_SAMPLE_COUNT:
        return Dependence(sample_codes, sample_codes, tuple(findings))

    rows = get_first_rows(sample_codes)
    sample_references = row_references.take(rows)
    columns = [] if metadata is None else list(_iterate_label_columns(metadata.iloc[rows]))
    batch_codes: IntArray = np.arange(len(rows))
    batches = next(_find_batches(graphs, ids[rows], sample_references, columns), None)
    if batches is not None:
        evidence, partition, column = batches
        findings.append(_summarize(evidence, partition, sample_codes, column))
        batch_codes = partition.codes
    explaining_column = None
    if batches is not None or has_detected_replicates:
        classes = sample_references.classes
        explaining_column = find_explaining_column(graphs, classes, batch_codes, columns)
    return Dependence(sample_codes, batch_codes[sample_codes], tuple(findings), explaining_column)


def _embed_spectra(X: TableLike, values: FloatArray) -> list[FloatArray]:
    """Rescans differ least in the raw spectra, and repacked samples least in their shapes."""
    is_spectral = True
    if isinstance(X, pd.DataFrame) and not is_positional(X.columns):
        is_spectral = parse_wavelengths(X.columns) is not None
    embeddings = [
        Embedding.fit(values, _COMPONENT_COUNT, is_spectral=is_spectral, uses_shape=uses_shape)
        for uses_shape in (False, True)
    ]
    return [embedding.transform(values) for embedding in embeddings]


def _build_graphs(points: list[FloatArray], codes: IntArray) -> list[NeighborGraph]:
    return [NeighborGraph(average_by_code(scores, codes)) for scores in points]


def _split_references(X: TableLike, references: TableLike | None, row_count: int) -> References:
    table = pd.DataFrame(index=range(row_count))
    if references is not None:
        table = pd.DataFrame(align_rows(X, references, "references")).infer_objects()
    numbers = table.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan)
    classes = np.zeros(row_count, np.intp)
    for _, labels in table.select_dtypes(exclude="number").items():
        label_codes = pd.factorize(labels, use_na_sentinel=False)[0]
        classes = pd.factorize(classes * row_count + label_codes)[0]
    return References(np.where(np.isfinite(numbers), numbers, np.nan), classes)


def _find_batches(
    graphs: list[NeighborGraph],
    ids: LabelArray,
    references: References,
    columns: list[tuple[str, IntArray]],
) -> Iterator[tuple[DependenceEvidence, Partition, str | None]]:
    """Labels come first, since they give the exact boundaries of the batches."""
    id_stems = ((None, stems) for stems in iterate_id_stems(ids))
    for column, labels in (*columns, *id_stems):
        if partition := find_labelled_batches(graphs, references.classes, labels):
            yield DependenceEvidence.SHARED_LABEL, partition, column
    if partition := find_adjacent_runs(graphs, references.classes, references.numbers):
        yield DependenceEvidence.ADJACENT_ROWS, partition, None


def _iterate_label_columns(metadata: pd.DataFrame) -> Iterator[tuple[str, IntArray]]:
    """Yield the complete columns of text, dates or integers that form several groups."""
    for name, column in metadata.items():
        codes, labels = pd.factorize(column)
        is_measurement = column.dtype.kind == "f" and (labels.to_numpy() % 1 != 0).any()
        is_grouping = _MIN_GROUP_COUNT <= len(labels) <= len(codes) / 2
        if is_grouping and not is_measurement and codes.min() >= 0:
            yield str(name), codes


def _summarize(
    evidence: DependenceEvidence,
    partition: Partition,
    item_codes: IntArray,
    column: str | None = None,
) -> DependenceFinding:
    """``partition`` groups items, and ``item_codes`` gives the item of each row."""
    is_joined = np.bincount(partition.codes) > 1
    return DependenceFinding(
        evidence,
        row_count=int(is_joined[partition.codes[item_codes]].sum()),
        set_count=int(is_joined.sum()),
        observed_rate=partition.comparison.observed_rate,
        chance_rate=partition.comparison.chance_rate,
        column=column,
    )
