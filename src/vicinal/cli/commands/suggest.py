"""``vicinal suggest``"""

from typing import Annotated

from typer import Option

from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    FilesArgument,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    TableOutputOption,
)
lazy from vicinal.cli.inputs import load_calibration, read_queries, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import SUGGESTIONS


@add_jobs_option
@add_read_options
def run_suggest(
    model: ModelArgument,
    files: FilesArgument,
    number: Annotated[
        int, Option("--number", "-n", min=1, metavar="N", help="The number of samples.")
    ] = 10,
    output: TableOutputOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """List the samples that are most worth a reference analysis, best first."""
    outputs = Outputs([model, *files], read_arguments, overwrite)
    outputs.add_table(output, SUGGESTIONS)
    with show_progress():
        calibration = load_calibration(model, read_arguments)
        spectra = read_queries(files, calibration, read_arguments)
        table = calibration.suggest(spectra, number, resample=should_resample(read_arguments))
    # The batch position is the second column; a target may have the same name.
    outputs.write_result(table.iloc[:, [0, *range(2, table.shape[1])]], output, as_json)
