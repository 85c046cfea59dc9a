"""``vicinal split``"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    DetectDependenceOption,
    FilesArgument,
    GroupOption,
    JsonOption,
    OverwriteOption,
    PreprocessOption,
    TableOutputOption,
)
lazy from vicinal.cli.inputs import log_preparation, read_files
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import SETS
lazy from vicinal.io import write_spectra
lazy from vicinal.io.writer import make_subset_kind
lazy from vicinal.preprocessing import parse_steps
lazy from vicinal.report.sections import Section
lazy from vicinal.validation import split_samples

logger = logging.getLogger(__name__)

_MAX_PRINTED_ROWS = 200


@add_jobs_option
@add_read_options
def run_split(
    files: FilesArgument,
    test_size: Annotated[
        float, Option(metavar="SIZE", help="The test set, as a fraction or a number of samples.")
    ] = 0.25,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="duplex spreads both sets over the spectra. kennard-stone assigns the extremes "
            "to training, so its test error is optimistic.",
        ),
    ] = "duplex",
    metric: Annotated[str, Option(metavar="NAME", help="euclidean or mahalanobis.")] = "euclidean",
    n_components: Annotated[
        int | None, Option(min=1, metavar="N", help="Compare this many principal components.")
    ] = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="Split only the samples with this value."),
    ] = None,
    group: GroupOption = None,
    detect_dependence: DetectDependenceOption = True,
    preprocess: PreprocessOption = None,
    output: TableOutputOption = None,
    train: Annotated[
        Path | None, Option(metavar="FILE", help="Write the training samples, with their spectra.")
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Write the test samples, with their spectra.")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Split samples into a training and a test set by their spectra.

    The table gives each sample's set. If a file is written, the sets are summarised instead.
    """
    outputs = Outputs(files, read_arguments, overwrite)
    outputs.add_table(output, SETS)
    outputs.add_table(train, None)
    outputs.add_table(test, None)
    steps = parse_steps(preprocess or "none")
    with show_progress():
        spectra = read_files(files, read_arguments)
        subset_kind = make_subset_kind(spectra)
        outputs.set_kind(train, subset_kind)
        outputs.set_kind(test, subset_kind)
        result = split_samples(
            spectra,
            test_size,
            method=method,
            metric=metric,
            n_components=n_components,
            target=target,
            group=group,
            detect_dependence=detect_dependence,
            steps=steps,
        )
    log_preparation(result.missing_count, result.dependence)
    for path, subset in ((train, result.train), (test, result.test)):
        if path is not None:
            write_spectra(subset, path, kind=subset_kind, overwrite=overwrite)
    if output is not None:
        outputs.write_table(result.sets, output)

    sizes = (
        f"{len(result.train):,} training and {len(result.test):,} test samples, by {result.method}."
    )
    if as_json:
        summary = [] if result.summary is None else result.summary
        print_json({"method": result.method, "sets": result.sets, "summary": summary})
    elif output or train or test:
        tables = [] if result.summary is None else [result.summary]
        print_sections([Section("Split", [sizes], tables=tables)], _MAX_PRINTED_ROWS)
    else:
        outputs.write_table(result.sets, None)
        logger.info("%s", sizes)
