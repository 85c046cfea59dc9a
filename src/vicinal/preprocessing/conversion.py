"""Converting the signal of a spectrum."""

import numpy as np

from vicinal._core.checks import check_choice, check_number
from vicinal._core.types import BoolArray, FloatArray
from vicinal.preprocessing.base import Step


class Absorbance(Step):
    """Convert reflectance or transmittance R to absorbance, log10(1 / R).

    Parameters
    ----------
    percent : bool, default=False
        Whether R is in percent, and not a fraction. This only adds 2 to every result.
    floor : float, optional
        Values below it, in the units of the input, are replaced by it. By default, a spectrum
        with a value of 0 or less is an error.

    Examples
    --------
    >>> Absorbance().fit_transform([[0.1, 0.01]])
    array([[1., 2.]])
    """

    def __init__(self, *, percent: bool = False, floor: float | None = None) -> None:
        self.percent = percent
        self.floor = floor

    def _check_parameters(self) -> None:
        check_choice("percent", self.percent, (False, True))
        if self.floor is not None:
            check_number("floor", self.floor, exclude_low=True)

    def _transform_block(self, block: FloatArray, out: FloatArray) -> BoolArray:
        if self.floor is not None:
            block = np.maximum(block, self.floor, out=out)
        is_rejected = block.min(axis=1) <= 0
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log10(block, out=out)
        np.subtract(2.0 if self.percent else 0.0, out, out=out)
        return is_rejected

    def _describe_rejection(self) -> tuple[str, str]:
        return "has a value of 0 or less", (
            "log(1/R) needs positive reflectance. Cut the noisy ends of the range first, or set a "
            "floor (absorbance:floor=0.001 in a recipe)."
        )
