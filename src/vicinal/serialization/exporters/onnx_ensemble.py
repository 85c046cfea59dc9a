"""The ONNX form of a compact ensemble. Each function mirrors the ``predict`` of its argument."""

from collections.abc import Sequence

import numpy as np

from vicinal._kernels.search import FLAT_TOLERANCE
from vicinal.ensemble.classification import ClassificationTask
from vicinal.ensemble.compact import CompactEnsemble
from vicinal.ensemble.gaussian_process import GaussianProcess
from vicinal.ensemble.members.cell_pls import BLENDED_CENTER_COUNT, CellModels, CellPLSMember
from vicinal.ensemble.members.discriminant import DiscriminantMember
from vicinal.ensemble.members.kernel_discriminant import KernelDiscriminantMember
from vicinal.ensemble.members.kernel_ridge import KernelRidgeMember
from vicinal.ensemble.members.linear import LinearMember
from vicinal.ensemble.members.protocol import Member
from vicinal.ensemble.projection import Projection
from vicinal.ensemble.regression import RegressionTask
from vicinal.ensemble.views import View
from vicinal.exceptions import InvalidParameterError
from vicinal.serialization.exporters.graph import Tensor, compute_squared_distances, concatenate
from vicinal.serialization.exporters.onnx_steps import add_operations
from vicinal.serialization.exporters.operations import WeightedSums

_TINY = float(np.finfo(float).tiny)


def add_ensemble(X: Tensor, ensemble: CompactEnsemble) -> tuple[Tensor, Tensor]:
    """Return the values (rows, 1) or probabilities (rows, classes), and their spread (rows, 1)."""
    task = ensemble.task_
    target_count = len(task.classes) if isinstance(task, ClassificationTask) else 1
    candidates = concatenate(
        [
            _add_member(X, member).reshape(0, len(weights), target_count)
            for member, weights in zip(ensemble.models_, ensemble.weights_, strict=True)
        ]
    )
    if isinstance(task, RegressionTask):
        candidates = candidates.maximum(task.lower_limit).minimum(task.upper_limit)
    else:
        candidates = candidates.maximum(0.0)
        candidates = candidates / candidates.sum(axis=2)
    weights = np.concatenate(ensemble.weights_)[:, None]
    mean = (candidates * weights).sum()
    variance = ((candidates - mean).square() * weights).sum().reshape(0, target_count).sum()
    return mean.reshape(0, target_count), variance.sqrt()


def _add_member(X: Tensor, member: Member) -> Tensor:
    """Return (rows, candidates, targets), or the same with the last two axes flattened."""
    match member:
        case LinearMember(x_mean=np.ndarray() as x_mean, coefficients=np.ndarray() as slopes):
            assert member.y_mean is not None
            offsets = add_scores(X, member.views, [Projection(x_mean, slopes)])
            return offsets + np.resize(member.y_mean, len(slopes))
        case CellPLSMember(models=CellModels() as models):
            return _add_cell_models(add_scores(X, member.views, [models.projection]), models)
        case KernelRidgeMember():
            return _add_kernel_ridge(add_scores(X, member.views, member.projections), member)
        case DiscriminantMember(mean=np.ndarray() as mean, coefficients=np.ndarray() as slopes):
            assert member.intercepts is not None
            logits = add_scores(X, member.views, [Projection(mean, slopes)])
            return (logits.reshape(0, *member.intercepts.shape) + member.intercepts).softmax(axis=2)
        case KernelDiscriminantMember(projection=Projection() as projection):
            assert member.process is not None
            indicators = _add_process(add_scores(X, member.views, [projection]), member.process)
            logits = indicators.add_axis(1) * np.array(member.inverse_temperatures)[:, None]
            return logits.softmax(axis=2)
    raise InvalidParameterError(f"The ensemble member {member.model_name!r} has no ONNX form.")


def add_scores(X: Tensor, views: Sequence[View], projections: Sequence[Projection]) -> Tensor:
    """Return the concatenated scores of each view under its projection."""
    pairs = zip(views, projections, strict=True)
    return concatenate([(_add_view(X, view) - mean) @ axes.T for view, (mean, axes) in pairs])


def _add_view(X: Tensor, view: View) -> Tensor:
    if view.absorbance_floor is not None:
        X = 0.0 - X.maximum(view.absorbance_floor).log()
    if view.snv_before:
        X = _normalize(X)
    weights = np.broadcast_to(view.kernel, view.windows.shape)
    convolution = WeightedSums(view.windows, weights, np.zeros(len(weights)), view.column_count)
    X = add_operations(X, [convolution])
    return _normalize(X) if view.snv_after else X


def _normalize(X: Tensor) -> Tensor:
    """Centre each row and give it unit length. A flat row becomes 0."""
    centered = X - X.mean()
    has_signal = centered.square().mean() > FLAT_TOLERANCE * X.mean().square()
    return centered / has_signal.select(centered.square().sum().sqrt(), np.inf)


def _add_cell_models(scores: Tensor, models: CellModels) -> Tensor:
    cell_count = len(models.centers)
    points = scores @ models.distance_axes.T
    squares = compute_squared_distances(points, models.centers).maximum(_TINY)
    nearest_squares, _ = squares.find_smallest(min(BLENDED_CENTER_COUNT, cell_count))
    first = nearest_squares.min()
    last = nearest_squares.max()
    # Shepard's weights are negative beyond the last neighbour, so clipping selects the neighbours.
    weights = (first / squares - first / last).maximum(0.0)
    weights = (weights.max() > 0.0).select(weights, (~(squares > last)).cast())
    weights = weights / weights.sum()

    slopes = models.coefficients[..., :-1]
    blended_slopes = (weights @ slopes.reshape(cell_count, -1)).reshape(0, -1, slopes.shape[-1])
    intercepts = weights @ models.coefficients[..., -1].reshape(cell_count, -1)
    return (blended_slopes * scores.add_axis(1)).sum(axis=2) + intercepts.add_axis(2)


def _add_kernel_ridge(scores: Tensor, member: KernelRidgeMember) -> Tensor:
    candidates = []
    for axes, process, residual_variance in member.models:
        predictions = _add_process(scores @ axes.T, process)
        if member.uses_square_root:
            predictions = predictions.maximum(0.0).square() + residual_variance
        candidates.append(predictions)
    return concatenate(candidates)


def _add_process(points: Tensor, process: GaussianProcess) -> Tensor:
    """A compact process is one expert, at the origin and with unit length scales."""
    squares = compute_squared_distances(points, process.points)
    distances = squares.sqrt()
    polynomial = distances + 1.0  # Matern 3/2
    if process.smooth:  # Matern 5/2
        polynomial += squares / 3.0
    duals = process.dual_coefficients[0]
    matern_part = (polynomial * (0.0 - distances).exp()) @ duals
    linear_part = points @ (process.linear_variance * process.points.T @ duals)
    return matern_part + linear_part + (process.expert_means[0] + duals.sum(axis=0))
