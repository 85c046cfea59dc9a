"""The content of the four reports."""

import hashlib
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from sklearn.metrics import recall_score

import vicinal
from vicinal import report
from vicinal.report.figures import describe_expected_error
from vicinal.selection import validate_selection


def find_section(page, title):
    (section,) = (section for section in page.sections if section.title == title)
    return section


def test_calibration_report_puts_the_evidence_before_the_model(page, calibration, markup_ids):
    assert page.headings == [
        "Verdict",
        "Cross-validated predictions of protein",
        "Largest held-out errors of protein",
        "Excluded samples",
        "Library",
        "The library in score space",
        "Model of protein",
        "Provenance",
    ]
    target = calibration.target()
    for figures in (target.figures, target.global_pls_figures):
        assert f"{figures['rmsep']:#.3g}" in page.verdict
    assert markup_ids[0] in page.verdict
    for text in ("after snv", calibration.record["sources"][0]["sha256"], np.__version__):
        assert text in page.html


def test_page_loads_nothing_and_escapes_user_text(page):
    assert not page.tags & {"script", "img", "link", "iframe", "x"}
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))
    assert not [key for key, _ in page.attributes if key.startswith("on")]
    assert "http" not in page.html.replace("http-equiv", "")
    element_ids = [value for key, value in page.attributes if key == "id"]
    assert len(element_ids) == len(set(element_ids))


def test_every_point_has_its_id_as_a_tooltip(page, calibration):
    assert [sorted(ids) for ids in page.tooltips if ids] == [sorted(calibration.ids)] * 4


@pytest.mark.parametrize(
    ("error_ratio", "expected_text"),
    [
        (2.0, "50 % lower than"),
        (1000.0, ", against "),
        (1.01, "much the same"),
        (0.5, "Global PLS does better"),
    ],
)
def test_verdict_compares_with_global_pls(calibration, error_ratio, expected_text):
    target = calibration.target()
    table = target.validation
    baseline = (table["measured"] + error_ratio * table["residual"]).to_numpy()
    target = replace(target, evidence=replace(target.evidence, baseline_predictions=baseline))
    assert expected_text in describe_expected_error(target)


def test_pls_report_has_one_row_per_target_and_shows_the_model(samples, parse_report):
    calibration = vicinal.calibrate(samples[5:80], "fat", "pls")
    calibration_report = report.calibration_report(calibration)
    assert len(calibration_report.sections[0].tables[0]) == 1
    html = parse_report(calibration_report).html
    assert f"Chosen: {calibration.target().settings['n_components']}</text>" in html
    assert "The regression vector" in html


def test_batch_reports_show_new_samples_beside_the_library(calibration, samples, parse_report):
    batch = samples[80:]
    validation = calibration.validate(batch, group="material")
    pages = [
        parse_report(report.prediction_report(calibration, batch)),
        parse_report(report.validation_report(calibration, validation, batch)),
    ]
    for page in pages:
        assert batch.index[-1] in page.verdict
        assert f">{batch.index[-1]}</text>" in page.html  # its id is also visible on paper
        assert [set(ids) for ids in page.tooltips].count({*calibration.ids, *batch.index}) == 2
    assert f"{validation.figures['rmsep'].iloc[0]:#.3g}" in pages[1].verdict
    assert "By group" in pages[1].headings


def test_class_reports_give_sensitivity_and_specificity(samples):
    noisy_classes = samples["material"].mask(np.arange(len(samples)) % 7 == 0, "wheat")
    table = samples.assign(material=noisy_classes)
    calibration = vicinal.calibrate(table[:80], "material", "pls", preprocess="none")
    validation = calibration.validate(table[80:])
    for page, title, results in (
        (
            report.calibration_report(calibration),
            "Cross-validated predictions of material",
            calibration.target().validation,
        ),
        (
            report.validation_report(calibration, validation, table[80:]),
            "Measured and predicted material",
            validation.tables["material"],
        ),
    ):
        section = find_section(page, title)
        is_wheat = results["measured"] == "wheat", results["predicted"] == "wheat"
        figures = section.tables[0].loc["wheat"]
        assert figures["sensitivity"] == pytest.approx(recall_score(*is_wheat))
        assert figures["specificity"] == pytest.approx(recall_score(*is_wheat, pos_label=False))
        assert figures["sensitivity"] < 1
        assert "confusion matrix" in section.charts[0].caption


def test_mixed_targets_on_predictors_without_an_axis(samples, parse_report):
    names = [f"{'ab'[index % 2]}{index}x" for index in range(40)]
    X = samples.loc[:, "1100":].set_axis(names, axis=1)
    spectra = vicinal.Spectra(X, samples[["material", "fat"]].rename(columns={"fat": "<b>$f$"}))
    calibration = vicinal.calibrate(spectra[:80], ["material", "<b>$f$"], "pls")
    batch = spectra[80:]
    for page in map(
        parse_report,
        [
            report.calibration_report(calibration),
            report.prediction_report(calibration, batch),
            report.validation_report(calibration, calibration.validate(batch), batch),
        ],
    ):
        assert "material: " in page.verdict
        assert "RMSEP" in page.verdict
        assert "b" not in page.tags
        assert "Predicted &lt;b&gt;$f$" in page.html
        assert "40 predictors with no axis" in page.html
        assert "Wavelength" not in page.html
        assert not re.search(r"\bnan\b", page.html)


def test_selection_report_has_verdict_and_file_hash(samples, tmp_path, parse_report):
    path = tmp_path / "library.csv"
    samples.to_csv(path)
    spectra = vicinal.read_spectra(path)
    selector = vicinal.IntervalPLS(5, max_components=4).fit(spectra.X, spectra.target("fat"))
    assessment = validate_selection(selector, spectra.X, spectra.target("fat"), cv=3)
    page = parse_report(report.selection_report(selector, assessment, spectra, "fat"))
    assert assessment.verdict in page.verdict
    assert hashlib.sha256(path.read_bytes()).hexdigest() in page.html
    assert tmp_path.name not in unescape(page.html)
