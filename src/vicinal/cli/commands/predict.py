"""``vicinal predict``"""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from vicinal._core.formatting import format_option
from vicinal.cli.console import print_json
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.options import JsonOption, ModelArgument, OverwriteOption, ReportOption
from vicinal.exceptions import InvalidParameterError
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.prediction_output import (
    PredictionJob,
    write_prediction_map,
    write_prediction_table,
)
lazy from vicinal.cli.table_kinds import PREDICTIONS
lazy from vicinal.io import (
    Image,
    ReadOptions,
    check_map_output,
    is_image,
    map_files,
    open_image,
)
lazy from vicinal.report.maps import PREVIEW_KIND

logger = logging.getLogger(__name__)

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json")


@add_jobs_option
@add_read_options
def run_predict(
    context: Context,
    model: ModelArgument,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="Files or directories of spectra, or one ENVI image."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the table as .csv, .tsv, .xlsx or .json. For an image, map.hdr gives an "
            "ENVI map and map.png.",
        ),
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="A one-band ENVI image; 0 masks a pixel.")
    ] = None,
    average_replicates: Annotated[
        bool, Option("--average-replicates", help="One row per id, with its scan count and SD.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Distribute the work over a Dask cluster.")
    ] = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Predict new spectra, with prediction intervals and outlier flags."""
    image = _open_image(files, mask, output, read_arguments)
    if image is not None and average_replicates:
        raise InvalidParameterError("--average-replicates does not apply to an image.")
    outputs = Outputs([model, mask, *files], read_arguments, overwrite)
    outputs.add_report(report)
    job = PredictionJob(model, files, image, read_arguments, scheduler, outputs, report, context)
    if image is not None and output is not None and output.suffix.lower() not in _TABLE_SUFFIXES:
        written_paths = _add_map_outputs(outputs, output)
        summary = write_prediction_map(job, image, _get_map_path(output), written_paths[-1])
    else:
        outputs.add_table(output, PREDICTIONS)
        written_paths = [] if output is None else [output]
        summary = write_prediction_table(job, output, as_json, average_replicates)
    if report is not None:
        written_paths.append(report)
    if written_paths:
        logger.info("Wrote %s.", ", ".join(map(str, written_paths)))
    if as_json and output is not None:
        print_json(
            {
                "drift": None if summary.drift is None else asdict(summary.drift),
                "output": output,
                "rows": summary.row_count,
                "flagged": summary.flagged_count,
                "unusable": summary.unusable_count,
                "files": written_paths,
            }
        )


def _open_image(
    files: list[Path], mask: Path | None, output: Path | None, read_arguments: ReadArguments
) -> Image | None:
    """Return the ENVI image that ``files`` name, or None if they are spectra."""
    image_path = next(filter(is_image, files), None)
    if image_path is None:
        if mask is not None:
            raise InvalidParameterError("--mask applies to an ENVI image, but none was given.")
        return None
    image = open_image(image_path, mask=mask)
    image_files = {path.resolve() for path in image.sources[:2]}
    if any(path.resolve() not in image_files for path in files):
        raise InvalidParameterError(
            f"{image_path} is an image; predict it on its own, with no other file."
        )
    if output is None:
        raise InvalidParameterError(
            "An image needs an output: -o map.hdr for a map, or -o pixels.csv for a table."
        )
    signal = ReadOptions(**read_arguments).signal
    if inapplicable_names := read_arguments.keys() - {"signal", "resample"}:
        raise InvalidParameterError(
            f"{format_option(min(inapplicable_names))} does not apply to an image, which its "
            "header describes."
        )
    if signal is not None and image.signal not in (None, signal):
        raise InvalidParameterError(f"--signal is {signal!r}, but the image is {image.signal!r}.")
    return replace(image, signal=signal or image.signal)


def _get_map_path(output: Path) -> Path:
    return output.with_suffix(".hdr") if output.suffix.lower() == ".png" else output


def _add_map_outputs(outputs: Outputs, output: Path) -> list[Path]:
    """Check and return the header, the data file and the preview of a map."""
    map_path = _get_map_path(output)
    header_path, data_path = map_files(map_path)
    preview_path = data_path.with_suffix(".png")
    check_map_output(map_path, outputs.inputs, overwrite=outputs.overwrite)
    outputs.add_file(header_path, None)
    outputs.add_file(data_path, None)
    outputs.add_file(preview_path, PREVIEW_KIND)
    return [header_path, data_path, preview_path]
