"""A compact model file predicts with intervals and flags, and holds no single sample."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from export_cases import (
    CASES,
    LINEAR_CASES,
    compact_case,
    convert_to_second_instrument,
    fit_case,
    fit_pipeline,
    simulate_queries,
    simulate_spectra,
)

import vicinal
from vicinal.exceptions import InvalidDataError, InvalidParameterError, OutputError
from vicinal.io import write_spectra
from vicinal.preprocessing import MSC

# Distinct float64 results do not agree this closely by chance.
MATCH_TOLERANCE = 1e-11


def read_content(path):
    """Return the manifest's text, and every non-integer number of the manifest and the arrays."""
    numbers = []
    with zipfile.ZipFile(path) as archive:
        text = archive.read("manifest.json").decode()
        json.loads(text, parse_float=lambda digits: numbers.append(float(digits)))
        for name in archive.namelist():
            if name.endswith(".npy"):
                array = np.load(archive.open(name))
                if array.dtype.kind == "U":
                    text += " ".join(array.ravel())
                elif array.dtype.kind == "f":
                    numbers.extend(array.ravel())
    numbers = np.array(numbers)
    return text, np.sort(numbers[np.isfinite(numbers) & (numbers != numbers.round())])


def count_occurrences(values, sorted_numbers):
    values = np.ravel(values)
    margins = MATCH_TOLERANCE * np.abs(values)
    starts = np.searchsorted(sorted_numbers, values - margins)
    return int((np.searchsorted(sorted_numbers, values + margins, "right") > starts).sum())


def collect_row_data(calibration):
    """Return everything that a full calibration knows about individual samples."""
    data = {"spectra": calibration.library, "scores": calibration.scores().filter(like="PC")}
    for name, target in calibration.targets.items():
        data[f"preprocessed for {name}"] = calibration.preprocessed(target=name)
        if target.classes is None:
            data[f"values of {name}"] = target.values
            low, high = target.values.min(), target.values.max()
            data[f"clipping limits of {name}"] = [2 * low - high, 2 * high - low]
            data[f"held-out {name}"] = target.validation[["predicted", "residual"]]
    if calibration.transfer is not None:
        data["standards"] = calibration.transfer.example_spectra
    return {name: np.asarray(values, float) for name, values in data.items()}


@pytest.mark.parametrize("name", CASES)
def test_file_holds_no_library_row(name, tmp_path):
    calibration = fit_case(name)
    compact_case(name).save(tmp_path / "compact.vicinal")
    text, numbers = read_content(tmp_path / "compact.vicinal")
    assert [sample_id for sample_id in calibration.ids if sample_id in text] == []
    counts = {
        part: count_occurrences(values, numbers)
        for part, values in collect_row_data(calibration).items()
    }
    assert counts == dict.fromkeys(counts, 0)
    row_counts = {len(calibration.ids), *(len(item.rows) for item in calibration.targets.values())}
    with np.load(tmp_path / "compact.vicinal") as members:
        shapes = {key: members[key].shape for key in members if key != "manifest.json"}
    assert {key: shape for key, shape in shapes.items() if row_counts & set(shape)} == {}


def test_search_finds_every_row_of_a_full_file(tmp_path):
    calibration = fit_case("multiple_targets")
    calibration.save(tmp_path / "full.vicinal")
    text, numbers = read_content(tmp_path / "full.vicinal")
    assert all(sample_id in text for sample_id in calibration.ids)
    data = collect_row_data(calibration)
    for part in ("spectra", "scores", "values of protein"):
        assert count_occurrences(data[part], numbers) == np.count_nonzero(data[part] % 1)


def test_nh_limit_allows_for_the_distance_to_a_centre():
    """In a small library, new samples have more extreme scores than the library's own."""
    exceeding_fractions = []
    for seed in range(10, 16):
        calibration = vicinal.calibrate(simulate_spectra(40, seed), "protein", "pls")
        compact = calibration.compact()
        distances = compact.predict(simulate_spectra(500, seed=7))["NH"]
        exceeding_fractions.append((distances > compact.limits["NH"]).mean())
        assert compact.limits["NH"] > calibration.limits["NH"]
    assert np.mean(exceeding_fractions) < 0.01


def test_replicates_count_as_one_sample():
    calibration = compact_case("replicated")
    assert len(calibration.state.outlier_detector.reference_scores) <= 40 // 5
    assert len(calibration.target().intervals.references.values) <= 40 // 5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_file_names_and_listed_ids_are_dropped(tmp_path):
    library = simulate_spectra()[:]
    library.meta.loc[library.meta.index[3], "protein"] = -999.0
    write_spectra(library, tmp_path / "farm-17.csv")
    calibration = vicinal.calibrate(
        vicinal.read_spectra(tmp_path / "farm-17.csv"), "protein", "pls"
    )
    additions = simulate_spectra(20, seed=3)[:]
    additions.meta.loc[additions.meta.index[3], "protein"] = -999.0
    write_spectra(additions, tmp_path / "farm-18.csv")
    updated = calibration.update(vicinal.read_spectra(tmp_path / "farm-18.csv"))
    text, _ = read_content(updated.export(tmp_path / "compact.vicinal").path)
    assert "farm-" not in text
    assert "lot0-" not in text
    assert "lot3-" not in text


@pytest.mark.parametrize("name", CASES)
def test_loaded_file_predicts_as_the_compact_calibration(name, tmp_path):
    summary = compact_case(name).export(tmp_path / "compact.vicinal")
    loaded = vicinal.load(summary.path)
    queries = simulate_queries(name)
    pd.testing.assert_frame_equal(loaded.predict(queries), compact_case(name).predict(queries))
    assert loaded.is_compact
    assert json.dumps(loaded.summary())
    assert repr(loaded)
    for errors, target in zip(summary.targets, fit_case(name).targets.values(), strict=True):
        assert errors.full_model_error == target.library_figures[target.error_name]
        assert errors.error == loaded.target(target.name).library_figures[target.error_name]


@pytest.mark.parametrize("name", LINEAR_CASES)
def test_linear_model_loses_no_accuracy(name):
    queries = simulate_queries(name)
    columns = [*fit_case(name).targets, "GH", "residual"]
    expected = fit_case(name).predict(queries)[columns]
    pd.testing.assert_frame_equal(compact_case(name).predict(queries)[columns], expected, rtol=1e-8)


@pytest.mark.parametrize("method", ["pls", "auto"])
def test_intervals_and_limits_hold_on_new_samples(method):
    compact = vicinal.calibrate(simulate_spectra(400), "protein", method).compact()
    figures = compact.validate(simulate_spectra(2000, seed=7)).figures.loc["protein"]
    # With 400 calibration samples, the coverage of a 95 % interval has an SD of 1.1 %.
    assert 0.92 < figures["coverage"] < 0.98
    assert figures["rmsep"] == pytest.approx(compact.target().figures["rmsep"], rel=0.2)
    table = compact.predict(simulate_spectra(600, seed=8, material_count=6))
    materials = simulate_spectra(600, seed=8, material_count=6).meta["material"]
    is_known = materials.isin(simulate_spectra(400).meta["material"]).to_numpy()
    assert (table["flag"][is_known] != "").mean() < 0.03
    assert (table["flag"][~is_known] != "").mean() > 0.9


@pytest.mark.parametrize(
    "operation",
    [
        lambda calibration, spectra: calibration.update(spectra),
        lambda calibration, spectra: calibration.explain(spectra),
        lambda calibration, spectra: calibration.with_transfer(spectra),
        lambda calibration, _: calibration.library,
        lambda calibration, _: calibration.ids,
        lambda calibration, _: calibration.spectra,
        lambda calibration, _: calibration.scores(),
        lambda calibration, _: calibration.preprocessed(),
        lambda calibration, _: calibration.target().validation,
        lambda calibration, _: calibration.target().values,
    ],
)
def test_operation_that_needs_the_library_says_so(operation):
    with pytest.raises(InvalidParameterError, match=r"compact calibration.*full model file"):
        operation(compact_case("interval_pls"), simulate_spectra(20, seed=4))


def test_compact_calibration_can_be_corrected_and_can_suggest():
    standards = simulate_spectra(30, seed=5)[:]
    standards.meta["protein"] += 10
    compact = compact_case("interval_pls")
    corrected = compact.with_correction(standards, slope=False)
    assert corrected.target().correction.intercept == pytest.approx(10, abs=1)
    assert len(compact.suggest(standards, 3)) == 3


def test_saved_compact_calibration_holds_no_standard(tmp_path):
    first = simulate_spectra(20, seed=5)
    second = convert_to_second_instrument(first)
    transferred = compact_case("interval_pls").with_transfer(second, first, window=5)
    transferred.with_correction(second).save(tmp_path / "model.vicinal")
    text, numbers = read_content(tmp_path / "model.vicinal")
    assert "lot5-" not in text
    for values in (first.X, second.X, first.target("protein")):
        assert count_occurrences(values, numbers) == 0


def test_compact_file_never_replaces_the_full_one(tmp_path):
    fit_case("interval_pls").save(tmp_path / "model.vicinal")
    with pytest.raises(OutputError, match="not recognised as a compact calibration"):
        fit_case("interval_pls").export(tmp_path / "model.vicinal")


def test_library_spectrum_as_scatter_reference_is_refused():
    calibration = fit_pipeline(MSC(simulate_spectra().X.iloc[7]), vicinal.PLSRegressor(5))
    with pytest.raises(InvalidParameterError, match="MSC is a spectrum of the library"):
        calibration.compact()


def test_transfer_on_four_samples_is_refused():
    second = convert_to_second_instrument(simulate_spectra()[:4])
    with pytest.raises(InvalidDataError, match="transfer rests on 4"):
        fit_case("interval_pls").with_transfer(second, window=3).compact()
