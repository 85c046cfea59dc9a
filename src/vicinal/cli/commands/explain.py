"""``vicinal explain``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from vicinal.cli.console import print_json
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    FilesArgument,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    TableOutputOption,
)
from vicinal.exceptions import InvalidParameterError
lazy from vicinal.cli.inputs import load_calibration, read_queries, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import make_coefficients_kind, make_neighbors_kind
lazy from vicinal.io import Spectra, write_table


@add_jobs_option
@add_read_options
def run_explain(
    model: ModelArgument,
    files: FilesArgument,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Only this sample. May be repeated.")
    ] = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="NAME", help="The target, if there are several."),
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Only the first N neighbours of each sample.")
    ] = None,
    coefficients: Annotated[
        Path | None, Option(metavar="FILE", help="Write each sample's coefficients by wavelength.")
    ] = None,
    output: TableOutputOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """List the neighbours behind each prediction, with their weights."""
    outputs = Outputs([model, *files], read_arguments, overwrite)
    prints_document = as_json and output is None
    with show_progress():
        calibration = load_calibration(model, read_arguments)
        outputs.add_table(output, make_neighbors_kind(calibration.targets))
        outputs.add_table(coefficients, make_coefficients_kind(calibration.instrument.columns))
        spectra = read_queries(files, calibration, read_arguments)
        explanation = calibration.explain(
            _select_by_id(spectra, ids) if ids else spectra,
            target,
            coefficients=coefficients is not None or prints_document,
            max_neighbors=top,
            invalid="empty",
            resample=should_resample(read_arguments),
        )
    if coefficients is not None:
        if explanation.equations is None:
            raise InvalidParameterError(
                "This model has no coefficients by wavelength; omit --coefficients."
            )
        # Not rounded, because the terms of an equation largely cancel.
        kind = outputs.get_kind(coefficients)
        write_table(explanation.equations, coefficients, kind=kind, overwrite=overwrite)
    neighbors = explanation.neighbors.drop(columns="position")
    if prints_document:
        print_json({"neighbors": neighbors, "coefficients": explanation.equations})
    else:
        outputs.write_result(neighbors, output, as_json)


def _select_by_id(spectra: Spectra, ids: list[str]) -> Spectra:
    for sample_id in ids:
        if sample_id not in spectra.X.index:
            raise InvalidParameterError(f"--id is {sample_id!r}, but no sample has that id.")
    return spectra[spectra.X.index.isin(ids)]
