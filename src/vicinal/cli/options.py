"""Arguments and options that several commands share.

Typer does not resolve ``type`` statements, so these aliases are plain assignments.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vicinal.exceptions import InvalidParameterError

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A calibration from 'vicinal fit'.")]
FilesArgument = Annotated[
    list[Path], Argument(metavar="FILE", help="Files or directories of spectra.")
]
ModelOutputOption = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="Where to save the new calibration.")
]
TableOutputOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write the table as .csv, .tsv, .xlsx or .json."),
]
ReportOption = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Also write an HTML report.")
]
OverwriteOption = Annotated[
    bool,
    Option(
        "--overwrite", help="Replace an existing file that is not an earlier output of this kind."
    ),
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON document.")]
TargetsOption = Annotated[
    list[str],
    Option("--target", "-t", metavar="COLUMN", help="The column to predict. May be repeated."),
]
GroupOption = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Samples with the same value in this column stay together."),
]
PreprocessOption = Annotated[
    str | None,
    Option(
        metavar="STEPS",
        help="A recipe such as snv,d1 or cut:1300-2400,savgol:21:3:2. Other steps are none, msc, "
        "emsc, detrend, d2, gap and resample.",
    ),
]
DetectDependenceOption = Annotated[
    bool, Option(help="Find replicate scans and batches under any ids, and keep each together.")
]
KeepOutliersOption = Annotated[
    bool, Option("--keep-outliers", help="Keep gross errors, such as -999 or a decimal slip.")
]
FlagLimitsOption = Annotated[
    list[str] | None,
    Option(
        "--flag-limit",
        metavar="NAME=VALUE",
        help="Your own limit for GH, NH or residual, such as GH=3. May be repeated.",
    ),
]


def parse_flag_limits(assignments: list[str] | None) -> dict[str, float]:
    limits = {}
    for assignment in assignments or []:
        name, _, value = assignment.partition("=")
        try:
            limits[name.strip()] = float(value)
        except ValueError:
            raise InvalidParameterError(
                f"--flag-limit is {assignment!r}, but it must be a name and a number, as in GH=3."
            ) from None
    return limits
