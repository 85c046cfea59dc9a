"""``vicinal neighbors``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import JsonOption, OverwriteOption, PreprocessOption, TableOutputOption
lazy from vicinal.cli.inputs import drop_reference_arguments, read_files, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import make_neighbors_kind
lazy from vicinal.neighbors import Dissimilarity, SpectralNeighbors, find_neighbors

_DEFAULT_NEIGHBOR_COUNT = 10


@add_jobs_option
@add_read_options
def run_neighbors(
    library: Annotated[Path, Argument(metavar="LIBRARY", help="The spectra to search in.")],
    queries: Annotated[
        list[Path] | None,
        Argument(metavar="QUERIES", help="Default: each library sample is a query."),
    ] = None,
    n_neighbors: Annotated[
        int | None,
        Option(
            "--n-neighbors",
            "-k",
            min=1,
            metavar="N",
            help=f"The number of neighbours, {_DEFAULT_NEIGHBOR_COUNT} by default. With --radius, "
            "the maximum.",
        ),
    ] = None,
    radius: Annotated[
        float | None, Option(metavar="D", help="Keep the samples within this dissimilarity.")
    ] = None,
    min_neighbors: Annotated[int, Option(metavar="N", help="With --radius, the minimum.")] = 0,
    metric: Annotated[
        str, Option(metavar="NAME", help="euclidean, mahalanobis, cosine, angle or correlation.")
    ] = "euclidean",
    projection: Annotated[
        str | None, Option(metavar="NAME", help="Compare pca or pls scores instead of spectra.")
    ] = None,
    n_components: Annotated[
        str | None, Option(metavar="N", help="A number of scores, a variance fraction, or opc.")
    ] = None,
    window: Annotated[
        int | None, Option(metavar="N", help="An odd width, for moving-window correlation.")
    ] = None,
    center: Annotated[bool, Option("--center", help="Subtract the library's mean.")] = False,
    scale: Annotated[bool, Option("--scale", help="Divide each column by its SD.")] = False,
    target: Annotated[
        list[str] | None,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The reference values to list, all by default. pls and opc are fitted on them.",
        ),
    ] = None,
    include: Annotated[
        list[str] | None, Option(metavar="ID", help="Force a sample into every neighbourhood.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="ID", help="Keep a sample out of every neighbourhood.")
    ] = None,
    preprocess: PreprocessOption = None,
    output: TableOutputOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """List each sample's most similar library spectra, with their reference values."""
    outputs = Outputs([library, *(queries or [])], read_arguments, overwrite)
    outputs.add_table(output, None)
    if n_neighbors is None and radius is None:
        n_neighbors = _DEFAULT_NEIGHBOR_COUNT
    dissimilarity = Dissimilarity(
        metric,
        projection=projection,
        n_components=_parse_components(n_components),
        center=center,
        scale=scale,
        window=window,
    )
    search = SpectralNeighbors(
        dissimilarity,
        n_neighbors=n_neighbors,
        radius=radius,
        min_neighbors=min_neighbors,
        include_ids=include or None,
        exclude_ids=exclude or None,
    )
    with show_progress():
        library_spectra = read_files(library, read_arguments)
        outputs.set_kind(output, make_neighbors_kind(library_spectra.meta.columns))
        table = find_neighbors(
            library_spectra,
            read_files(queries, drop_reference_arguments(read_arguments)) if queries else None,
            search,
            targets=target or None,
            preprocess=preprocess,
            resample=should_resample(read_arguments),
        )
    outputs.write_result(table, output, as_json)


def _parse_components(text: str | None) -> float | str | None:
    """Parse a count or a fraction. Other text is left for `Dissimilarity` to validate."""
    if text is None:
        return None
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
