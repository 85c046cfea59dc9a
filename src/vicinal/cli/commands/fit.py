"""``vicinal fit``"""

import logging
import re
from pathlib import Path
from typing import Annotated

from typer import Context, Option
lazy import pandas as pd

from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    DetectDependenceOption,
    FilesArgument,
    FlagLimitsOption,
    GroupOption,
    JsonOption,
    KeepOutliersOption,
    OverwriteOption,
    PreprocessOption,
    ReportOption,
    TargetsOption,
    parse_flag_limits,
)
from vicinal.exceptions import OutputError
lazy from vicinal._core.checks import check_choice
lazy from vicinal.calibration import METHODS, REGRESSION_METHODS, Calibration, calibrate
lazy from vicinal.cli.calibration_output import save_and_print
lazy from vicinal.cli.inputs import read_files
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import SUSPECTS
lazy from vicinal.io import Spectra, read_table
lazy from vicinal.report.data import describe_predictors
lazy from vicinal.serialization import make_model_output_kind

logger = logging.getLogger(__name__)

_MAX_DEFAULT_STEM_LENGTH = 100


@add_jobs_option
@add_read_options
def run_fit(
    context: Context,
    files: FilesArgument,
    target: TargetsOption,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The model file. Default: TARGET.vicinal."),
    ] = None,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto averages the models that validate best; local is one tuned local PLS; "
            "pls, robust-pls and pcr are global models.",
        ),
    ] = "auto",
    task: Annotated[
        str,
        Option(metavar="NAME", help="regression or classification, as for classes coded 1, 2, 3."),
    ] = "auto",
    n_components: Annotated[
        int | None, Option(min=1, metavar="N", help="Fix the number of latent variables.")
    ] = None,
    n_neighbors: Annotated[
        int | None, Option(min=1, metavar="N", help="Fix the number of neighbours of local PLS.")
    ] = None,
    preprocess: PreprocessOption = None,
    select: Annotated[
        bool, Option("--select", help="Select wavelengths first, by interval PLS.")
    ] = False,
    intervals: Annotated[
        int | None, Option(min=1, metavar="N", help="As --select, with this many intervals.")
    ] = None,
    group: GroupOption = None,
    detect_dependence: DetectDependenceOption = True,
    keep_outliers: KeepOutliersOption = False,
    exclude: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of samples to leave out, with the columns id, target and reason. An "
            "empty target means all.",
        ),
    ] = None,
    suspects: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the excluded and suspect samples, for --exclude."),
    ] = None,
    flag_limits: FlagLimitsOption = None,
    level: Annotated[
        float, Option(metavar="FRACTION", help="The coverage of the prediction intervals.")
    ] = 0.95,
    cv: Annotated[
        int | None, Option(min=2, metavar="N", help="Folds that estimate the error; 5 by default.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The random seed.")] = 0,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Fit a calibration on spectra with reference values. A text target is classified."""
    method = method.lower().replace("_", "-")
    check_choice("--method", method, (*METHODS, *REGRESSION_METHODS))
    limits = parse_flag_limits(flag_limits)
    model_path = output or _get_default_output(target, overwrite)
    outputs = Outputs([*files, exclude], read_arguments, overwrite)
    outputs.add_file(model_path, None)
    outputs.add_report(report)
    outputs.add_table(suspects, SUSPECTS)
    exclusions = None if exclude is None else read_table(exclude)

    def read_library() -> Spectra:
        library = read_files(files, read_arguments, keep_invalid=not keep_outliers)
        # An invalid target is reported before any other message.
        target_names = [str(library.target(name).name) for name in target]
        outputs.set_kind(model_path, make_model_output_kind(target_names))
        predictors = describe_predictors(library.X.columns, library.axis_unit, library.signal)
        logger.info("Read %s spectra: %s.", f"{len(library):,}", predictors)
        return library

    with show_progress():
        calibration = calibrate(
            read_library(),  # not bound to a name, so that calibrate can free it
            target,
            method,
            task=task.lower(),
            n_components=n_components,
            n_neighbors=n_neighbors,
            group=group,
            detect_dependence=detect_dependence,
            keep_outliers=keep_outliers,
            exclude=exclusions,
            limits=limits or None,
            preprocess=preprocess,
            select=intervals or select or None,
            level=level,
            cv=cv,
            random_state=seed,
        )
    save_and_print(calibration, context, model_path, report, overwrite=overwrite, as_json=as_json)
    if suspects is not None:
        outputs.write_table(_list_doubtful_samples(calibration), suspects)
        logger.info("Wrote %s.", suspects)


def _list_doubtful_samples(calibration: Calibration) -> pd.DataFrame:
    """Include the exclusions, so that the file can replace the one that was given to --exclude."""
    tables = [calibration.excluded_samples, calibration.suspects.reset_index()]
    return pd.concat([table[["id", "target", "reason"]] for table in tables], ignore_index=True)


def _get_default_output(target_names: list[str], overwrite: bool) -> Path:
    stem = re.sub(r"[^\w-]+", "_", "-".join(target_names))[:_MAX_DEFAULT_STEM_LENGTH]
    path = Path(f"{stem}.vicinal")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} already exists. Name the output with -o, or add --overwrite.")
    return path
