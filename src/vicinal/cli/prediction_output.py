"""Running the prediction of `vicinal predict`, and writing its table or map and its report."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from typer import Context
lazy from distributed import Client

from vicinal.calibration import Calibration, StreamSummary, connect
from vicinal.calibration.messages import describe_drift
from vicinal.cli.command_line import format_command_line
from vicinal.cli.decorators import ReadArguments
from vicinal.cli.inputs import iter_queries, load_calibration, should_resample
from vicinal.cli.messages import show_progress
from vicinal.cli.outputs import Outputs
from vicinal.io import (
    Image,
)
from vicinal.report.formatting import format_count
from vicinal.report.maps import build_map_charts, save_map_preview
from vicinal.report.prediction import build_stream_report
from vicinal.report.sections import Chart

logger = logging.getLogger(__name__)

# Small enough that a file of moderate size keeps several workers busy.
_ROWS_PER_DISTRIBUTED_BLOCK = 1000


@dataclass(frozen=True)
class PredictionJob:
    """The arguments that apply both to a table and to a map."""

    model: Path
    files: list[Path]
    image: Image | None
    read_arguments: ReadArguments
    scheduler: str | None
    outputs: Outputs
    report: Path | None
    context: Context


def write_prediction_table(
    job: PredictionJob, output: Path | None, as_json: bool, average_replicates: bool
) -> StreamSummary:
    # Standard output receives the table when this context exits: after the progress bar and the
    # verdict, and only if everything has succeeded.
    with job.outputs.open_table(output, as_json) as append_rows:
        with show_progress(), _connect(job.scheduler) as client:
            calibration = load_calibration(job.model, job.read_arguments)
            block_size = None if client is None else _ROWS_PER_DISTRIBUTED_BLOCK
            stream = calibration.predict_stream(
                job.image or iter_queries(job.files, calibration, job.read_arguments, block_size),
                resample=should_resample(job.read_arguments),
                average_replicates=average_replicates,
                client=client,
                keep_preview=job.report is not None,
            )
            for table in stream:
                append_rows(table)
            _write_report(job, calibration, stream.summary)
        _log_verdict(stream.summary, "sample" if job.image is None else "pixel")
    return stream.summary


def write_prediction_map(
    job: PredictionJob, image: Image, map_path: Path, preview_path: Path
) -> StreamSummary:
    with show_progress(), _connect(job.scheduler) as client:
        calibration = load_calibration(job.model, job.read_arguments)
        prediction = calibration.predict_image(
            image,
            map_path,
            resample=should_resample(job.read_arguments),
            client=client,
            keep_preview=job.report is not None,
            overwrite=job.outputs.overwrite,
        )
        charts = build_map_charts(calibration, image, prediction)
        save_map_preview(charts, image, preview_path, overwrite=job.outputs.overwrite)
        _write_report(job, calibration, prediction.summary, charts)
    _log_verdict(prediction.summary, "pixel")
    return prediction.summary


def _write_report(
    job: PredictionJob,
    calibration: Calibration,
    summary: StreamSummary,
    map_charts: Sequence[Chart] = (),
) -> None:
    if job.report is None:
        return
    page = build_stream_report(
        calibration,
        summary,
        command=format_command_line(job.context),
        paths=[job.model, *([] if job.image is None else job.image.sources)],
        map_charts=map_charts,
    )
    page.save(job.report, overwrite=job.outputs.overwrite)


def _connect(scheduler: str | None) -> AbstractContextManager[Client | None]:
    return nullcontext() if scheduler is None else connect(scheduler)


def _log_verdict(summary: StreamSummary, noun: str) -> None:
    if summary.drift is not None:
        level = logging.WARNING if summary.drift.is_drifted else logging.INFO
        logger.log(level, "%s", describe_drift(summary.drift))
    rows = format_count(summary.row_count, noun)
    if summary.unusable_count:
        subject = format_count(summary.unusable_count, "spectrum is", "spectra are")
        logger.warning("%s unusable, and flagged without a prediction.", subject)
        rows = f"{summary.row_count - summary.unusable_count:,} of {rows}"
    logger.info("Predicted %s; %s flagged.", rows, f"{summary.flagged_count:,}")
