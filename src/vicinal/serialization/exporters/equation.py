"""A global linear calibration as an equation: a JSON document, or a sheet of coefficients."""

import json
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from vicinal._core.formatting import format_option
from vicinal._core.labels import format_cell
from vicinal._core.types import FloatArray
from vicinal._version import __version__
from vicinal.exceptions import InvalidParameterError
from vicinal.io.outputs import OutputKind, atomic_write
from vicinal.io.table_encodings import iter_written_rows
from vicinal.io.tabular.cells import unescape_formula
from vicinal.io.writer import write_table
from vicinal.model.compact import extract_equation, get_mean_spectrum
from vicinal.model.inference import ClassPredictions, predict_arrays
from vicinal.model.json_values import convert_to_json_value
from vicinal.model.pipeline import apply_steps
from vicinal.model.protocols import Transformer
from vicinal.model.state import CalibrationState
from vicinal.model.targets import ClassificationTarget, RegressionTarget, Target
from vicinal.preprocessing import describe_steps
from vicinal.serialization.exporters.comparison import check_agreement, make_test_spectra
from vicinal.serialization.exporters.operations import (
    LinearMap,
    Operation,
    convert_step,
    fold_operations,
    is_affine,
)
from vicinal.serialization.summary import make_target_kind
from vicinal.serialization.verification import get_value_sd

_FORMAT_NAME = "vicinal equation"
_FORMAT_VERSION = 1
_REGRESSION_FORMULA = "value = intercept + sum over i of coefficients[i] * x[i]"
_CLASSIFICATION_FORMULA = (
    "score[c] = intercepts[c] + sum over i of coefficients[c][i] * x[i]; "
    "probability[c] = exp(score[c]) / sum(exp(score))"
)
_SHEET_COLUMNS = [
    "target",
    "class",
    "term",
    "coefficient",
    "example_x",
    "example_sum",
    "applies_to",
]


@dataclass(frozen=True, eq=False)
class Equation:
    """One target, with every linear step, transfer and correction folded into the coefficients."""

    target: Target
    steps: list[Transformer]  # up to the last nonlinear step, which cannot be folded
    operations: list[Operation]  # of those steps
    linear_map: LinearMap  # one output, or one for each class

    def compute_sums(self, X: FloatArray) -> FloatArray:
        for operation in self.operations:
            X = operation.apply(X)
        return X @ self.linear_map.coefficients.T + self.linear_map.intercepts

    def predict(self, X: FloatArray) -> FloatArray:
        """Return the values, or the probabilities of the classes."""
        if isinstance(self.target, ClassificationTarget):
            return softmax(self.compute_sums(X), axis=1)
        return np.maximum(self.compute_sums(X)[:, 0], self.target.lower_bound)


def derive_equations(state: CalibrationState) -> list[Equation]:
    """Return the equation of each target, verified against the calibration's predictions."""
    equations = [_derive_equation(state, target) for target in state.targets.values()]
    spectra = make_test_spectra(state)
    predictions = predict_arrays(state, spectra).targets
    for equation in equations:
        name = equation.target.name
        result = predictions[name]
        if isinstance(result, ClassPredictions):
            expected, scale = result.probabilities, 1.0
        else:
            expected, scale = result.values, get_value_sd(equation.target)
        check_agreement("equation", name, equation.predict(spectra), expected, scale)
    return equations


def _derive_equation(state: CalibrationState, target: Target) -> Equation:
    estimator = extract_equation(target.model)
    if estimator is None:
        raise InvalidParameterError(
            f"The model of {target.name!r} ({type(target.model.estimator).__name__}) is not one "
            "linear equation. Export it as .onnx or .vicinal, or fit it with "
            f"{format_option('method', 'pls')}."
        )
    coefficients = np.atleast_2d(estimator.coef_)
    intercepts = np.atleast_1d(estimator.intercept_)
    if isinstance(target, RegressionTarget):
        coefficients = target.correction.slope * coefficients
        intercepts = target.adjust_values(intercepts)

    steps = list(target.model.steps)
    if state.transfer is not None:
        steps.insert(0, state.transfer.step)
    operations_by_step = [convert_step(step) for step in steps]
    operations, linear_map = fold_operations(
        [operation for operations in operations_by_step for operation in operations],
        LinearMap(coefficients, intercepts),
    )
    while operations_by_step and all(map(is_affine, operations_by_step[-1])):
        operations_by_step.pop()
    return Equation(target, steps[: len(operations_by_step)], operations, linear_map)


def make_equation_output_kind(state: CalibrationState) -> OutputKind:
    def read_target_names(path: Path) -> list[str]:
        match json.loads(path.read_bytes()):
            case {"format": format_name, "equations": list(items)} if format_name == _FORMAT_NAME:
                return [item.get("target", "") for item in items if isinstance(item, dict)]
        return []

    return make_target_kind("an equation", state.targets, read_target_names)


def write_equation(state: CalibrationState, path: Path, *, overwrite: bool) -> None:
    example = get_mean_spectrum(state)
    schema = state.query_schema
    document = {
        "format": _FORMAT_NAME,
        "format_version": _FORMAT_VERSION,
        "written_by": __version__,
        "input": {
            "columns": schema.columns.tolist(),
            "axis_unit": schema.axis_unit,
            "signal": schema.signal,
        },
        "example_spectrum": example[0],
        "equations": [_describe_equation(item, example) for item in derive_equations(state)],
    }
    text = json.dumps(convert_to_json_value(document), indent=1, allow_nan=False)
    kind = make_equation_output_kind(state)
    with atomic_write(path, kind=kind, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")


def _describe_equation(equation: Equation, example: FloatArray) -> dict[str, object]:
    target = equation.target
    coefficients, intercepts = equation.linear_map
    description: dict[str, object] = {
        "target": target.name,
        target.error_name: target.figures[target.error_name],
        "applies_to": _describe_input(equation),
        "steps": [
            {"type": operation.name, "formula": operation.formula, **asdict(operation)}
            for operation in equation.operations
        ],
        "example_result": equation.predict(example)[0],
    }
    if isinstance(target, ClassificationTarget):
        return description | {
            "formula": _CLASSIFICATION_FORMULA,
            "classes": target.classes,
            "intercepts": intercepts,
            "coefficients": coefficients,
        }
    has_bound = np.isfinite(target.lower_bound)
    return description | {
        "formula": _REGRESSION_FORMULA + (", and at least lower_bound" if has_bound else ""),
        "lower_bound": target.lower_bound if has_bound else None,
        "intercept": intercepts[0],
        "coefficients": coefficients[0],
    }


def _describe_input(equation: Equation) -> str:
    if not equation.steps:
        return "the raw spectrum"
    return f"the spectrum after {describe_steps(equation.steps)}"


def make_sheet_output_kind(state: CalibrationState) -> OutputKind:
    def read_target_names(path: Path) -> list[str]:
        with closing(iter_written_rows(path, path.suffix.lower()[1:])) as rows:
            if list(next(rows, ())) != _SHEET_COLUMNS:
                return []
            return [unescape_formula(format_cell(row[0])) for row in rows if row]

    return make_target_kind("a sheet of coefficients", state.targets, read_target_names)


def write_coefficient_sheet(state: CalibrationState, path: Path, *, overwrite: bool) -> None:
    example = pd.DataFrame(get_mean_spectrum(state), columns=state.query_schema.columns)
    tables = [_tabulate_equation(equation, example) for equation in derive_equations(state)]
    table = pd.concat(tables, ignore_index=True)[_SHEET_COLUMNS]
    write_table(table, path, kind=make_sheet_output_kind(state), overwrite=overwrite)


def _tabulate_equation(equation: Equation, example: pd.DataFrame) -> pd.DataFrame:
    """Return a row per term. The sum of ``coefficient * example_x`` is ``example_sum``."""
    target = equation.target
    features = apply_steps(equation.steps, example)
    sums = equation.compute_sums(example.to_numpy())[0]
    classes = target.classes if isinstance(target, ClassificationTarget) else [None]
    tables = []
    for label, coefficients, intercept, total in zip(
        classes, *equation.linear_map, sums, strict=True
    ):
        table = pd.DataFrame(
            {
                "target": target.name,
                "class": label,
                "term": ["intercept", *features.columns],
                "coefficient": [intercept, *coefficients],
                "example_x": [1.0, *features.iloc[0]],
                "example_sum": np.nan,
                "applies_to": _describe_input(equation),
            }
        )
        table.loc[0, "example_sum"] = total
        table.loc[0, "applies_to"] = _describe_procedure(equation)
        tables.append(table)
    return pd.concat(tables)


def _describe_procedure(equation: Equation) -> str:
    text = _describe_input(equation)
    if equation.operations:
        text += ": " + "; then ".join(operation.formula for operation in equation.operations)
    target = equation.target
    if isinstance(target, ClassificationTarget):
        return f"{text}. The class with the largest sum is predicted."
    if np.isfinite(target.lower_bound):
        return f"{text}. A sum below {target.lower_bound:g} is replaced by {target.lower_bound:g}."
    return text
