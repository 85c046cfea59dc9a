"""Saving and describing the calibration that `fit`, `update`, `transfer` or `correct` made."""

import logging
from collections.abc import Iterable
from pathlib import Path

from typer import Context

from vicinal.calibration import Calibration
from vicinal.cli.command_line import format_command_line
from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments
from vicinal.cli.inputs import load_calibration
from vicinal.cli.messages import show_progress
from vicinal.cli.outputs import Outputs
from vicinal.report.calibration import build_calibration_summary, calibration_report
from vicinal.report.library import describe_file_content
from vicinal.serialization import make_model_output_kind

logger = logging.getLogger(__name__)


def load_and_check_outputs(
    model: Path,
    other_inputs: Iterable[Path | None],
    output: Path,
    report: Path | None,
    read_arguments: ReadArguments,
    overwrite: bool,
) -> Calibration:
    """Load the calibration from which a command derives another, and check the outputs."""
    outputs = Outputs([model, *other_inputs], read_arguments, overwrite)
    outputs.add_file(output, None)
    outputs.add_report(report)
    calibration = load_calibration(model, read_arguments)
    outputs.set_kind(output, make_model_output_kind(list(calibration.targets)))
    return calibration


def save_and_print(
    calibration: Calibration,
    context: Context,
    output: Path,
    report: Path | None,
    *,
    overwrite: bool,
    as_json: bool,
) -> None:
    with show_progress():
        calibration.save(output, overwrite=overwrite)
        if report is not None:
            page = calibration_report(calibration, command=format_command_line(context))
            page.save(report, overwrite=overwrite)
    print_calibration(calibration, as_json, with_history=False)
    logger.info("Saved %s. %s", output, describe_file_content(calibration))
    if report is not None:
        logger.info("Wrote %s.", report)


def print_calibration(calibration: Calibration, as_json: bool, *, with_history: bool) -> None:
    if as_json:
        print_json(calibration.summary())
    else:
        print_sections(build_calibration_summary(calibration, with_history=with_history))
