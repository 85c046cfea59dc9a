import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import vicinal
from vicinal import plot
from vicinal.preprocessing import SNV, RangeCut
from vicinal.selection import validate_selection
from vicinal.simulate import simulate_library
from vicinal.validation import repeated_double_cv

LIBRARY = simulate_library(90, 40, 3)
X, y = LIBRARY.loc[:, "1100":], LIBRARY["protein"]
AXIS = X.columns.astype(float)


@pytest.fixture
def ax():
    axes = Figure(layout="constrained").subplots()
    yield axes
    axes.figure.draw_without_rendering()


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def get_collection(ax, label):
    (collection,) = (artist for artist in ax.collections if artist.get_label() == label)
    return collection


def test_importing_does_not_load_matplotlib():
    code = "import sys, vicinal.plot; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_default_axes_belong_to_a_new_figure():
    plt.switch_backend("agg")
    first, second = plot.spectra(X), plot.spectra(X.to_numpy())
    assert first.figure is not second.figure
    assert (first.get_xlabel(), second.get_xlabel()) == ("Wavelength", "Column")
    plt.close("all")


def test_spectra_are_sorted_by_wavelength(ax):
    assert plot.spectra(X.iloc[:1, ::-1], unit="nm", ax=ax) is ax
    assert_allclose(ax.lines[0].get_xydata(), np.column_stack([AXIS, X.iloc[0]]))
    assert ax.get_xlabel() == "Wavelength (nm)"


def test_spectra_are_sampled_from_every_class(ax):
    plot.spectra(vicinal.Spectra.from_frame(LIBRARY), "material", most=9, ax=ax)
    assert len(ax.lines) == 9
    assert sorted(get_legend_labels(ax)) == sorted(set(LIBRARY["material"]))


def test_curves_break_at_a_gap_in_the_axis(ax):
    plot.spectra(RangeCut([(1100, 1400), (2200, 2450)]).fit_transform(X[:1]), ax=ax)
    assert np.isnan(ax.lines[0].get_ydata()).sum() == 1


def test_scores_keep_ids_and_align_labels_by_id(ax):
    model = vicinal.PLSRegressor(3).fit(X, y)
    plot.scores(model, X, LIBRARY["material"][::-1], components=(0, 2), ax=ax)
    wheat = X[LIBRARY["material"] == "wheat"]
    assert_array_equal(get_collection(ax, "wheat").sample_ids, wheat.index)
    assert_allclose(get_collection(ax, "wheat").get_offsets(), model.transform(wheat)[:, [0, 2]])
    assert ax.get_ylabel().startswith("Component 3")


@pytest.mark.parametrize("name", ["$5 or $6", r"$\notacommand$", "_first", "a\x1b\nb"])
def test_user_text_is_escaped(ax, name):
    plot.measured_predicted(y.rename(name), y + 1, [name] * len(y), ax=ax)
    ax.figure.draw_without_rendering()  # invalid mathtext would raise here
    (entry,) = get_legend_labels(ax)
    assert entry.replace(r"\$", "$").strip() == "".join(c if c >= " " else "\ufffd" for c in name)


def test_loadings_coefficients_and_vip_unwrap_a_pipeline(ax):
    pipeline = make_pipeline(SNV(), vicinal.PLSRegressorCV(5)).fit(X, y)
    model = pipeline[-1].best_estimator_
    for draw, values in [
        (plot.loadings, model.x_loadings_[:, 0]),
        (plot.coefficients, model.coef_),
        (plot.vip, model.vip_),
    ]:
        ax.clear()
        assert_allclose(draw(pipeline, ax=ax).lines[0].get_xydata(), np.c_[AXIS, values])


def test_loadings_reject_a_local_model(ax):
    with pytest.raises(ValueError, match="global model"):
        plot.loadings(vicinal.LocalPLSRegressor().fit(X, y), ax=ax)


def test_distances_show_cutoffs_and_use_log_scale_for_an_outlier(ax):
    model, queries = vicinal.PCADistances().fit(X), X.copy()
    queries.iloc[0, 5] += 50
    plot.distances(model, queries, ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), model.distances(queries))
    assert ax.lines[0].get_xdata()[0] == model.score_cutoff_
    assert ax.lines[1].get_ydata()[0] == model.orthogonal_cutoff_
    assert ax.get_yscale() == "symlog"
    assert ax.get_ylim()[1] > model.distances(queries)[0, 1]


def test_error_curve_has_training_and_validation_per_target(ax):
    model = vicinal.PLSRegressorCV(6).fit(X, LIBRARY[["protein", "fat"]])
    plot.error_curve(model, ax=ax)
    assert_allclose(ax.lines[2].get_ydata(), model.rmsecv_[:, 1])
    assert_allclose(ax.lines[3].get_ydata(), model.rmsec_[:, 1])
    assert get_legend_labels(ax)[:3] == ["protein", "fat", "Training"]


def test_error_curve_of_a_classifier_is_its_error_rate(ax):
    model = vicinal.PLSClassifierCV(4).fit(X, LIBRARY["material"])
    assert_allclose(plot.error_curve(model, ax=ax).lines[0].get_ydata(), model.cv_error_rate_)


def test_tuning_grid_shows_minimum_error_per_neighbor_count(ax):
    dissimilarities = ["correlation", vicinal.Dissimilarity(projection="pca", n_components=4)]
    model = vicinal.LocalPLSRegressorCV(
        [20, 40], 4, bandwidth=[1, None], dissimilarity=dissimilarities
    )
    grid = pd.DataFrame(model.fit(X, y).cv_results_).query("param_n_neighbors == 40")
    lines = {line.get_label(): line for line in plot.tuning_grid(model, ax=ax).lines}
    assert_allclose(lines["k = 40"].get_ydata(), grid.groupby("param_n_components")["rmse"].min())
    assert_allclose(lines["Chosen"].get_ydata(), -model.best_score_)
    ax.clear()
    assert (
        get_legend_labels(plot.tuning_grid(model, "dissimilarity", ax=ax))[1] == "euclidean 4 pca"
    )


def test_residuals_pair_by_id_and_skip_missing_values(ax):
    plot.residuals(y.mask(y.index == y.index[0]), (y + 2)[::-1], ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), np.c_[y[1:] + 2, np.full(len(y) - 1, 2)])
    assert_array_equal(ax.collections[0].sample_ids, y.index[1:])


def test_confusion_matrix_has_true_classes_as_rows(ax):
    plot.confusion(["a", "a", "a", "b"], ["a", "b", "b", "b"], ax=ax)
    cell_texts = {text.get_position(): text.get_text() for text in ax.texts}
    assert cell_texts == {(0, 0): "1", (1, 0): "2", (1, 1): "1"}


def test_predictions_are_sorted_with_their_intervals(ax):
    plot.predictions([3.0, 1, 2], [2.0, 0, 1], [5.0, 2, 3], ax=ax)
    assert_allclose(ax.collections[0].get_segments()[-1], [[3, 2], [3, 5]])
    assert_allclose(ax.collections[1].get_offsets(), [[3, 3], [1, 1], [2, 2]])


@pytest.mark.parametrize("projection", [None, "pls"])
def test_neighbours_of_the_queries_are_marked(ax, projection):
    search = vicinal.SpectralNeighbors(vicinal.Dissimilarity(projection=projection), n_neighbors=4)
    plot.neighbors(search.fit(X[2:], y[2:]), X[:2], ax=ax)
    assert set(get_collection(ax, "Neighbours").sample_ids) == set(
        search.search(X[:2]).to_frame().neighbor
    )
    assert_array_equal(get_collection(ax, "Queries").sample_ids, X.index[:2])


def test_neighborhood_histogram_counts_every_query(ax):
    neighborhoods = vicinal.SpectralNeighbors(radius=0.02, min_neighbors=3).fit(X).search()
    bars = plot.neighborhood_sizes(neighborhoods, ax=ax).containers[0]
    assert sum(bar.get_height() for bar in bars) == len(X)
    assert get_legend_labels(ax) == ["Kept", "Within the radius"]


def test_opc_curve_marks_the_chosen_count(ax):
    dissimilarity = vicinal.Dissimilarity(projection="pca", n_components="opc").fit(X, y)
    assert (
        plot.opc_curve(dissimilarity, ax=ax).lines[1].get_xdata()[0] == dissimilarity.n_components_
    )


def test_interval_plots_show_the_fitted_errors(ax):
    model = vicinal.IntervalPLS(8, max_components=4).fit(X, y)
    selected = plot.intervals(model, ax=ax).containers[0]
    scores = model.interval_scores_
    assert_allclose([bar.get_height() for bar in selected], scores["rmse"][scores["selected"]])
    assert [int(text.get_text()) for text in ax.texts] == scores["n_components"].tolist()
    assert ax.lines[0].get_ydata()[0] == model.global_rmse_
    assert ax.lines[1].get_ydata().min() > scores["rmse"].max()  # the spectrum is above the bars
    ax.clear()
    assert_allclose(plot.interval_steps(model, ax=ax).lines[0].get_ydata(), model.steps_["rmse"])
    ax.clear()
    global_curve, final, _ = plot.interval_errors(model, ax=ax).lines
    assert_allclose(global_curve.get_ydata(), model.global_curve_)
    assert_allclose(final.get_ydata(), model.curve_)
    ax.clear()
    assessment = validate_selection(model, X, y, cv=3)
    bars = plot.selection_frequency(assessment, ax=ax).containers[0]
    assert_allclose([bar.get_height() for bar in bars], assessment.frequency)


def test_bic_path_shows_the_fitted_path(ax):
    model = vicinal.StepwiseSelector().fit(X, y)
    assert_allclose(plot.bic_path(model, ax=ax).lines[0].get_ydata(), model.bic_path_)


def test_double_cv_plots_show_the_result(ax):
    result = repeated_double_cv(vicinal.PLSRegressorCV(5), X, y, n_repeats=3)
    plot.double_cv_errors(result, ax=ax)
    assert_allclose(ax.lines[3].get_ydata(), result.sep_by_components)
    ax.clear()
    assert sum(bar.get_height() for bar in plot.double_cv_components(result, ax=ax).patches) == 12
    ax.clear()
    plot.double_cv_predictions(result, ax=ax)
    assert_allclose(
        get_collection(ax, "Mean").get_offsets(), np.c_[result.predictions.mean(axis=0), y]
    )


def test_double_cv_without_curves_shows_each_repeat(ax):
    result = repeated_double_cv(vicinal.PLSRegressor(3), X, y, n_repeats=3)
    assert_allclose(plot.double_cv_errors(result, ax=ax).lines[0].get_ydata(), result.sep_by_repeat)


def test_nan_pixels_are_transparent(ax):
    image = plot.image_layer([[1, np.nan], [2, 3]], "fat", ax=ax).images[0]
    assert image.to_rgba(image.get_array())[..., 3].tolist() == [[1, 0], [1, 1]]


def test_scores_colored_by_a_number_get_a_colorbar(ax):
    values = y.mask(y.index == y.index[0])
    plot.scores(vicinal.PLSRegressor(2).fit(X, y), X, values[::-1], ax=ax)
    colored_points = ax.collections[0]
    assert_allclose(colored_points.get_array(), y[colored_points.sample_ids])
    assert colored_points.colorbar.ax.get_ylabel() == "protein"
    assert_array_equal(get_collection(ax, "missing").sample_ids, y.index[:1])


def test_integer_class_codes_get_a_legend(ax):
    plot.scores(None, X.iloc[:, :2], np.arange(len(X)) % 3, ax=ax)
    assert get_legend_labels(ax) == ["0", "1", "2"]


def test_spectra_colored_by_a_number_span_the_colormap(ax):
    plot.spectra(X, y, ax=ax)
    colormap = plt.get_cmap()
    assert_allclose(ax.lines[y.argmin()].get_color(), colormap(0.0))
    assert_allclose(ax.lines[y.argmax()].get_color(), colormap(1.0))


def test_coefficient_curves_are_named_after_targets_or_classes(ax):
    plot.coefficients(vicinal.PLSRegressor(3).fit(X, LIBRARY[["protein", "fat"]]), ax=ax)
    assert get_legend_labels(ax) == ["protein", "fat"]
    ax.clear()
    plot.coefficients(vicinal.PLSClassifier(3).fit(X, LIBRARY["material"]), ax=ax)
    assert get_legend_labels(ax) == sorted(set(LIBRARY["material"]))


def test_error_curve_of_a_table_marks_the_given_count(ax):
    table = pd.DataFrame(vicinal.PLSRegressorCV(6).fit(X, y).cv_results_)
    plot.error_curve(table, n_components=4, ax=ax)
    assert ax.lines[-1].get_xdata()[0] == 4


@pytest.mark.parametrize(
    "model", [vicinal.PLSRegressor(4), make_pipeline(SNV(), vicinal.PLSRegressorCV(6))]
)
def test_influence_plot_of_pls_puts_a_spike_above_the_limit(ax, model):
    queries = X.copy()
    queries.iloc[7, 20] += 0.5
    plot.distances(model.fit(X, y), queries, ax=ax)
    orthogonal_distances = ax.collections[0].get_offsets()[:, 1]
    is_above_limit = orthogonal_distances > ax.lines[1].get_ydata()[0]
    assert orthogonal_distances.argmax() == 7
    assert is_above_limit[7]
    assert is_above_limit.mean() < 0.15


def test_one_huge_interval_does_not_set_the_scale(ax):
    plot.predictions([1.0, 2, 3], [0.0, 1, -900], [2.0, 3, 900], ax=ax)
    assert ax.get_ylim() == (-3, 7)


def test_acceptance_boundary_separates_accepted_from_rejected_samples(ax):
    model = vicinal.SIMCAClassifier().fit(X, LIBRARY["material"])
    is_accepted = model.compute_acceptance(X, "wheat").is_accepted
    plot.acceptance(model, X, "wheat", ax=ax)
    assert_array_equal(get_collection(ax, "Accepted").sample_ids, X.index[is_accepted])
    boundary_x, boundary_y = ax.lines[0].get_xydata().T
    for label, is_expected_below in (("Accepted", True), ("Rejected", False)):
        x, heights = get_collection(ax, label).get_offsets().T
        is_below = heights <= np.interp(x, boundary_x, boundary_y, right=-1)
        assert (is_below == is_expected_below).all()
