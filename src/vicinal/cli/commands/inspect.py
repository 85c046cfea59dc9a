"""``vicinal inspect``"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import JsonOption
lazy from vicinal.calibration import load
lazy from vicinal.cli.calibration_output import print_calibration
lazy from vicinal.io import Spectra, is_image, open_image, read_spectra, summarize
lazy from vicinal.report.data import build_image_section, build_inspection_sections
lazy from vicinal.validation.dependence import describe_finding
lazy from vicinal.validation.preparation import prepare_spectra

_MAX_PRINTED_ROWS = 100


@add_jobs_option
@add_read_options
def run_inspect(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="Spectra, an ENVI image or a calibration.")
    ],
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Describe the content of a file, and list its anomalies."""
    if len(files) == 1 and files[0].suffix.lower() == ".vicinal":
        print_calibration(load(files[0]), as_json, with_history=True)
    elif len(files) == 1 and is_image(files[0]):
        _inspect_image(files[0], as_json)
    else:
        _inspect_spectra(files, read_arguments, as_json)


def _inspect_spectra(files: list[Path], read_arguments: ReadArguments, as_json: bool) -> None:
    with show_progress():
        spectra = read_spectra(files, invalid="keep", **read_arguments)
        summary = summarize(spectra)
        findings = _find_dependence(spectra)
    if as_json:
        print_json({**summary, "dependence": findings})
    else:
        print_sections(build_inspection_sections(spectra, summary, findings), _MAX_PRINTED_ROWS)


def _find_dependence(spectra: Spectra) -> list[str]:
    dependence = prepare_spectra(spectra, [], None, detect_dependence=True).dependence
    return [] if dependence is None else list(map(describe_finding, dependence.findings))


def _inspect_image(path: Path, as_json: bool) -> None:
    image = open_image(path)
    if not as_json:
        print_sections([build_image_section(image)])
        return
    print_json(
        {
            "lines": image.lines,
            "samples": image.samples,
            "wavelengths": image.wavelengths,
            "axis_unit": image.axis_unit,
            "signal": image.signal,
            "sources": image.sources,
        }
    )
