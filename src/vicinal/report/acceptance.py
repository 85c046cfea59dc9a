"""The sections of a validation report that an auditor needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from vicinal.calibration import Calibration
from vicinal.quality import Acceptance, TargetAcceptance
from vicinal.quality.acceptance import OUTLIER_LIMIT
from vicinal.report.formatting import format_list, format_number, format_percent, format_settings
from vicinal.report.sections import Section

_RECOMMENDED_SAMPLE_COUNT = 20
_ERROR_NAMES = frozendict(
    {
        "sec": ("SEC", "Fit to the library itself; optimistic, above all for local models"),
        "secv": ("SECV", "Cross-validation, without the bias"),
        "rmsecv": ("RMSECV", "Cross-validation"),
        "sep": ("SEP", "Validation set, without the bias"),
        "rmsep": ("RMSEP", "Validation set"),
        "sel": ("SEL", "Reference method, as given"),
        "sep_corrected": ("Corrected SEP", "SEP without the reference method's error"),
    }
)
_TEST_NAMES = frozendict(
    {
        "bias": ("Bias", "confidence limits contain 0"),
        "slope": ("Slope", "confidence limits contain 1"),
        "intercept": ("Intercept", "confidence limits contain 0"),
        "sep": ("SEP", "below SECV \N{MULTIPLICATION SIGN} \N{SQUARE ROOT}F"),
    }
)


@dataclass(frozen=True, kw_only=True)
class ReportDetails:
    """What a validation report states about its subject. An empty field is left to fill by hand.

    Attributes
    ----------
    product, instrument, author : str
    units : dict of str
        By target, such as ``{"protein": "% of dry matter"}``.
    model_sha256 : str
        The hash of the model file.
    """

    product: str = ""
    instrument: str = ""
    author: str = ""
    units: Mapping[str, str] = field(default_factory=dict)
    model_sha256: str = ""


def build_subject_section(calibration: Calibration, details: ReportDetails) -> Section:
    blank = "_" * 30
    fields: dict[str, object] = {
        "Product": details.product or blank,
        "Instrument": details.instrument or blank,
        "Author": details.author or blank,
        "Model SHA-256": details.model_sha256 or blank,
        "Flag limits": format_settings(calibration.limits),
    }
    return Section("Subject", fields=fields)


def describe_acceptance(acceptance: Acceptance) -> list[str]:
    """Return one sentence per target."""
    sentences = []
    for name, target in acceptance.targets.items():
        failed = [_TEST_NAMES[test][0] for test in target.tests.index[~target.tests["passed"]]]
        outcome = f"failed: {format_list(failed)}" if failed else "all passed"
        sentences.append(f"{name}: acceptance tests {outcome}.")
    return sentences


def build_test_section(name: str, target: TargetAcceptance, level: float) -> Section:
    tests = target.tests
    table = pd.DataFrame(
        {
            "statistic": [_TEST_NAMES[test][0] for test in tests.index],
            "value": [format_number(value) for value in tests["value"]],
            f"{format_percent(level)} limits": list(
                map(_format_limits, tests["low"], tests["high"], strict=True)
            ),
            "criterion": [_TEST_NAMES[test][1] for test in tests.index],
            "result": ["pass" if passed else "FAIL" for passed in tests["passed"]],
        }
    )
    section = Section(f"Acceptance tests of {name}", tables=[table])
    sample_count = target.sets.loc["validation", "n"]
    if sample_count < _RECOMMENDED_SAMPLE_COUNT:
        section.warnings.append(
            f"With {sample_count} samples these tests have little power; use "
            f"{_RECOMMENDED_SAMPLE_COUNT} or more."
        )
    if len(target.outliers):
        section.warnings.append(
            f"More than {OUTLIER_LIMIT:g} SEPs from the bias, and included in these figures: "
            f"{format_list(target.outliers.index, 20)}."
        )
    return section


def build_statistics_section(
    calibration: Calibration, name: str, target: TargetAcceptance, unit: str | None
) -> Section:
    errors = pd.DataFrame(
        [
            (label, format_number(target.errors[key]), meaning)
            for key, (label, meaning) in _ERROR_NAMES.items()
            if pd.notna(target.errors[key])
        ],
        columns=["error", "value", "measured on"],
    )
    fields: dict[str, object] = {
        "Unit": unit or "that of the reference values",
        "Cross-validation": _describe_folds(calibration, name, target),
    }
    sets = target.sets.rename(columns={"sd": "SD"})
    return Section(f"Sets and errors of {name}", fields=fields, tables=[sets, errors])


def _format_limits(low: float, high: float) -> str:
    start = "up" if pd.isna(low) else format_number(low)
    return f"{start} to {format_number(high)}"


def _describe_folds(calibration: Calibration, name: str, target: TargetAcceptance) -> str:
    if calibration.targets[name].standards is not None:
        return "on the standards of the latest transfer or correction"
    config = calibration.state.config
    scheme = "venetian blinds by reference value"
    if not (config.cv is None or isinstance(config.cv, int)):
        scheme = "leave-one-out" if config.cv == "loo" else config.cv
    parts = [scheme if target.fold_count is None else f"{target.fold_count} folds, {scheme}"]
    if config.group_column is not None:
        parts.append(f"each {config.group_column} held out whole")
    parts.append("replicate scans held out together")
    return "; ".join(parts)
