"""Exporting a calibration in the form that a file's suffix names."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sklearn import config_context

from vicinal._core.formatting import format_names
from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import FilePath
from vicinal.calibration.compaction import compact_state
from vicinal.exceptions import OutputError
from vicinal.io.outputs import check_output
from vicinal.model.evidence import TargetSummary
from vicinal.model.state import CalibrationState
from vicinal.model.targets import Target
from vicinal.serialization import make_model_output_kind, save_state
from vicinal.serialization.exporters import equation
from vicinal.serialization.exporters.comparison import make_test_spectra
lazy import vicinal.serialization.exporters.onnx_file as onnx_file

type ExportKind = Literal["compact", "onnx", "equation", "sheet"]

_KINDS_BY_SUFFIX: frozendict[str, ExportKind] = frozendict(
    {
        ".vicinal": "compact",
        ".onnx": "onnx",
        ".json": "equation",
        ".csv": "sheet",
        ".tsv": "sheet",
        ".xlsx": "sheet",
    }
)


@dataclass(frozen=True)
class TargetErrors:
    """The cross-validated error of an exported target, beside that of the full calibration."""

    name: str
    error_name: str
    error: float
    full_model_error: float


@dataclass(frozen=True)
class ExportSummary:
    """What `Calibration.export` wrote.

    Attributes
    ----------
    kind : {"compact", "onnx", "equation", "sheet"}
    path : Path
    size_bytes : int
    targets : tuple of TargetErrors
        Each has ``name``, ``error_name`` ("rmsep" or "error_rate"), ``error`` and
        ``full_model_error``. Both errors are from the same held-out rows of the library.
    """

    kind: ExportKind
    path: Path
    size_bytes: int
    targets: tuple[TargetErrors, ...]


def check_export_path(
    path: FilePath,
    state: CalibrationState,
    inputs: Iterable[FilePath] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Raise if `export_state` would refuse the path, before any work is done."""
    match _get_export_kind(Path(path)):
        case "compact":
            output_kind = make_model_output_kind(state.targets, is_compact=True)
        case "onnx":
            import_optional("onnx", "onnx", "Exporting to ONNX")
            output_kind = onnx_file.make_onnx_output_kind(state)
        case "equation":
            output_kind = equation.make_equation_output_kind(state)
        case "sheet":
            output_kind = equation.make_sheet_output_kind(state)
    check_output(path, inputs, kind=output_kind, overwrite=overwrite)


@config_context(transform_output="default")
def export_state(
    state: CalibrationState, path: FilePath, *, overwrite: bool = False
) -> ExportSummary:
    path = Path(path)
    check_export_path(path, state, overwrite=overwrite)
    kind = _get_export_kind(path)
    match kind:
        case "compact":
            exported = compact_state(state)
            save_state(exported, path, overwrite=overwrite)
        case "onnx":
            onnx_file.check_exportable(state)
            exported = compact_state(state)
            onnx_file.write_onnx(exported, path, make_test_spectra(state), overwrite=overwrite)
        case "equation":
            exported = state
            equation.write_equation(state, path, overwrite=overwrite)
        case "sheet":
            exported = state
            equation.write_coefficient_sheet(state, path, overwrite=overwrite)
    errors = tuple(_get_errors(target) for target in exported.targets.values())
    return ExportSummary(kind, path, path.stat().st_size, errors)


def _get_export_kind(path: Path) -> ExportKind:
    if path.suffix.lower() not in _KINDS_BY_SUFFIX:
        raise OutputError(
            f"Cannot export to {path}: the suffix must be one of {format_names(_KINDS_BY_SUFFIX)}."
        )
    return _KINDS_BY_SUFFIX[path.suffix.lower()]


def _get_errors(target: Target) -> TargetErrors:
    error = target.library_figures[target.error_name]
    full_model_error = error
    if isinstance(target.evidence, TargetSummary):
        full_model_error = target.evidence.full_model_figures[target.error_name]
    return TargetErrors(target.name, target.error_name, error, full_model_error)
