"""The views that suit a library: the recipe table, with absorbance and band variants."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vicinal._core.axis import find_contiguous_ranges
from vicinal._core.types import FloatArray, IntArray
from vicinal.ensemble.views import View
from vicinal.preprocessing import Absorbance, RangeCut, describe_steps
from vicinal.preprocessing.base import Step
from vicinal.preprocessing.filters import get_bin_starts
from vicinal.preprocessing.recipes import RECIPES

# Smooth spectra are binned down to about this many columns, which makes every fit faster.
TARGET_COLUMN_COUNT = 256
# The key of the view that is the input itself, without binning.
IDENTITY = "identity"

_MIN_FILTERED_COLUMNS = 24
_MIN_OUTPUT_COLUMNS = 12
_SAMPLE_ROW_COUNT = 500
# The logarithm's floor as a fraction of the median value, and the share of values below it.
_RELATIVE_FLOOR = 0.01
_MAX_FLOORED_FRACTION = 0.02


class _Variant(NamedTuple):
    recipe_key: str
    uses_absorbance: bool = False  # if the spectra are positive
    band: tuple[float, float] | None = None  # fractions of the columns, by ascending wavelength


_VARIANTS = frozendict(
    {key: _Variant(key) for key in RECIPES},
    absorbance_d1=_Variant("d1", uses_absorbance=True),
    absorbance_d1_snv=_Variant("d1_snv", uses_absorbance=True),
    lower_d1_snv=_Variant("d1_snv", band=(0.0, 0.5)),
    middle_d1_snv=_Variant("d1_snv", band=(0.25, 0.75)),
    upper_d1_snv=_Variant("d1_snv", band=(0.5, 1.0)),
)


@dataclass(frozen=True, eq=False)
class _ViewBuilder:
    axis: FloatArray
    runs: list[IntArray]  # the columns between gaps in the axis, by ascending wavelength
    bin_size: int
    absorbance_floor: float | None

    def build_view(self, variant: _Variant) -> View | None:
        """Return the view, or None if it would have too few columns."""
        steps: list[Step] = []
        runs = self.runs
        if variant.band is not None:
            start, stop = (round(fraction * len(self.axis)) for fraction in variant.band)
            columns = np.concatenate(runs)[start:stop]
            runs = [run[np.isin(run, columns)] for run in runs]
            steps.append(RangeCut((self.axis[columns].min(), self.axis[columns].max())))
        floor = self.absorbance_floor if variant.uses_absorbance else None
        if floor is not None:
            steps.append(Absorbance(floor=floor))
        recipe = RECIPES[variant.recipe_key].adapt(len(self.axis), self.bin_size)
        kernel = recipe.compute_kernel()
        windows = [
            run[start : start + len(kernel)]
            for run in runs
            if len(run) >= len(kernel)
            for start in get_bin_starts(len(run), len(kernel), self.bin_size)
        ]
        if len(windows) < _MIN_OUTPUT_COLUMNS:
            return None
        return View(
            recipe=describe_steps([*steps, *recipe.make_steps()]),
            kernel=kernel,
            windows=np.array(windows),
            column_count=len(self.axis),
            snv_before=recipe.snv_before,
            snv_after=recipe.snv_after,
            absorbance_floor=floor,
        )


def build_views(
    X: FloatArray, wavelengths: FloatArray | None, has_named_columns: bool
) -> dict[str, View]:
    """Return the views that suit these columns, under `IDENTITY` and the keys of `_VARIANTS`."""
    column_count = X.shape[1]
    runs = find_contiguous_ranges(wavelengths, column_count)
    if wavelengths is not None and wavelengths[runs[0][0]] > wavelengths[runs[-1][-1]]:
        runs = [run[::-1] for run in runs[::-1]]
    column_order = np.concatenate(runs)
    views = {IDENTITY: View("none", np.ones(1), column_order[:, None], column_count)}
    if has_named_columns or column_count < _MIN_FILTERED_COLUMNS:
        return views

    sample = X[:: max(1, len(X) // _SAMPLE_ROW_COUNT)][:, column_order]
    builder = _ViewBuilder(
        axis=np.arange(column_count, dtype=float) if wavelengths is None else wavelengths,
        runs=runs,
        bin_size=_choose_bin_size(sample),
        absorbance_floor=_choose_absorbance_floor(sample),
    )
    for key, variant in _VARIANTS.items():
        view = builder.build_view(variant)
        if view is not None:
            views[key] = view
    return views


def _choose_bin_size(sample: FloatArray) -> int:
    """Bin only if adjacent columns are so correlated that averaging them loses little."""
    difference_variance = np.diff(sample, axis=1).var(axis=0).sum()
    is_smooth = difference_variance < 0.5 * sample.var(axis=0).sum()
    return max(1, round(sample.shape[1] / TARGET_COLUMN_COUNT)) if is_smooth else 1


def _choose_absorbance_floor(sample: FloatArray) -> float | None:
    """Return the floor of log(1 / x), or None if the spectra are not essentially positive."""
    # Rounding keeps the printed recipe short and exact.
    floor = float(f"{_RELATIVE_FLOOR * np.median(sample):.5g}")
    return floor if floor > 0 and np.mean(sample < floor) <= _MAX_FLOORED_FRACTION else None
