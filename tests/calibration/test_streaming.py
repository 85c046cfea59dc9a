"""Streams of blocks, images, and the drift of a whole batch."""

import numpy as np
import pandas as pd
from calibration_cases import (
    add_spikes,
    assert_tables_equal,
    read_task,
    rescan,
    set_spectra,
    simulate_spectra,
)
from shared_data import needs_shared

from vicinal import calibrate
from vicinal.calibration import batches, streaming
from vicinal.io import open_image


def split_blocks(spectra, block_count):
    return [spectra[rows] for rows in np.array_split(np.arange(len(spectra)), block_count)]


def test_stream_equals_one_table(method_calibration, batch, monkeypatch):
    monkeypatch.setattr(streaming, "_MAX_PREVIEW_ROWS", 20)
    monkeypatch.setattr(batches, "_MAX_DRIFT_ROWS", 25)
    spectra = set_spectra(
        set_spectra(batch, 4, np.nan), [7, 30], add_spikes(batch.X.iloc[[7, 30]], 0.3)
    )
    expected = method_calibration.predict(spectra, invalid="empty")
    stream = method_calibration.predict_stream(split_blocks(spectra, 7), keep_preview=True)
    assert_tables_equal(pd.concat(stream), expected)

    summary = stream.summary
    flagged = expected[expected["flag"] != ""]
    assert (summary.row_count, summary.flagged_count) == (60, len(flagged))
    assert summary.unusable_count == summary.flag_counts["no usable spectrum"] == 1
    assert summary.flag_counts["spike"] == flagged["flag"].str.contains("spike").sum() == 2
    assert_tables_equal(summary.flagged, flagged)
    assert summary.rows.index.equals(expected.dropna().index[:: summary.stride])
    assert 10 <= len(summary.rows) <= 20
    assert summary.drift == method_calibration.detect_drift(spectra)


def test_stream_averages_replicates_across_blocks(pls_calibration, batch):
    scans = rescan(batch[:10])
    stream = pls_calibration.predict_stream(split_blocks(scans, 4), average_replicates=True)
    assert_tables_equal(pd.concat(stream), pls_calibration.predict(scans, average_replicates=True))
    assert stream.summary.row_count == stream.summary.drift.sample_count == 10


def test_image_map_equals_the_predictions_of_its_pixels(method_calibration, batch, tmp_path):
    pixels = batch.X.to_numpy().copy()
    pixels[7] = 0
    pixels.astype("<f8").tofile(tmp_path / "cube.img")
    wavelengths = ", ".join(map(str, batch.X.columns))
    (tmp_path / "cube.hdr").write_text(
        "ENVI\nsamples = 10\nlines = 6\nbands = 60\ndata type = 5\ninterleave = bip\n"
        f"byte order = 0\nwavelength = {{{wavelengths}}}\n"
    )
    result = method_calibration.predict_image(
        open_image(tmp_path / "cube.hdr"), tmp_path / "map.hdr"
    )
    layers = np.fromfile(tmp_path / "map.img", "<f4").reshape(-1, 60)
    table = method_calibration.predict(pixels, invalid="empty")
    classes = method_calibration.target("material").classes
    table["material"] = table["material"].map({name: code for code, name in enumerate(classes)})
    table["flag"] = (table["flag"] != "").astype(float).where(table["protein"].notna())
    np.testing.assert_allclose(layers.T, table.to_numpy(float), rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(result.preview["protein"].ravel(), layers[0])
    assert (result.summary.row_count, result.summary.drift) == (59, None)


def test_drift_below_the_flag_limits_is_detected(pls_calibration):
    new = simulate_spectra(40, seed=5, n_materials=3)
    assert not pls_calibration.detect_drift(new).is_drifted
    drifted = new.X + 1e-3 * np.sin(np.arange(60) / 2)
    assert (pls_calibration.predict(drifted)["flag"] != "").mean() < 0.2
    result = pls_calibration.detect_drift(drifted)
    assert result.is_drifted
    assert result.p_value < 0.01


def test_drift_test_counts_samples(pls_calibration, batch):
    scans = set_spectra(rescan(batch[:20], suffixes="abc"), 0, np.nan)
    assert pls_calibration.detect_drift(scans).sample_count == 20
    assert not pls_calibration.detect_drift(batch[:0]).is_drifted


@needs_shared
def test_next_season_of_cassava_is_reported_as_drifted():
    train, test = read_task("cassava.csv")
    calibration = calibrate(train, "tbc", "pls")
    assert calibration.detect_drift(test).is_drifted
    assert "has drifted" in calibration.validate(test).notes[0]
