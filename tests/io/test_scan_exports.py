"""The text files that instruments write for each scan. Layouts are real; values are invented."""

import numpy as np
import pandas as pd
import pytest

from vicinal.exceptions import VicinalError
from vicinal.io import MemorySource, read_spectra

AXIS = np.arange(900.0, 1060.0, 4.0)
PERCENT = (40 + 20 * np.sin(AXIS / 23)).round(3)
ABSORBANCE = (-np.log10(PERCENT / 100)).round(5)
DARK = (100 + 3 * np.cos(AXIS)).round(2)
REFERENCE = (5000 + 400 * np.sin(AXIS / 50)).round(2)
SAMPLE = (DARK + (REFERENCE - DARK) * PERCENT / 100).round(2)
PIXELS = np.arange(len(AXIS))
ZEROS = np.zeros(len(AXIS))


def format_rows(separator, *columns, number_format="{}", line_end="\n"):
    rows = (map(number_format.format, row) for row in zip(*columns, strict=True))
    return "".join(separator.join(row) + line_end for row in rows)


def read_text(text, name="leaf.txt", **options):
    return read_spectra(MemorySource(name, text.encode("cp1252")), **options)


# File name to its text, and the expected values, axis unit and signal.
EXPORTS = {
    "spectral_evolution.sed": (
        "Comment: \nTemperature (°C): 26.1,8.7\nChannels: 40\nColumns [4]:\nData:\n"
        "Wvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n"
        + format_rows("\t", AXIS, REFERENCE, SAMPLE, PERCENT),
        (PERCENT, "nm", "reflectance"),
    ),
    "spectral_evolution_ratio.sed": (
        "Columns [5]:\nData:\nChan.#\tWvl\tNorm. DN (Ref.)\tNorm. DN (Target)\tTgt./Ref. %\n"
        + format_rows("\t", PIXELS, AXIS, REFERENCE, SAMPLE, PERCENT),
        (PERCENT, "nm", "reflectance"),
    ),
    "spectral_evolution_direct.sed": (
        "Columns [3]:\nData:\nWvl\tRad. (Ref.)\tRad. (Target)\n"
        + format_rows("\t", AXIS, REFERENCE, SAMPLE),
        (SAMPLE, "nm", "radiance"),
    ),
    "svc.sig": (
        "/*** Spectra Vista SIG Data ***/\nintegration= 100.0, 20.0, 10.0\n"
        "units= Radiance, Radiance\ndata= \n" + format_rows("  ", AXIS, REFERENCE, SAMPLE, PERCENT),
        (PERCENT, "nm", "reflectance"),
    ),
    "spectrasuite.txt": (
        "SpectraSuite Data File\n++++++++\nNumber of Pixels in Processed Spectrum: 40\n"
        ">>>>>Begin Processed Spectral Data<<<<<\n"
        + format_rows("\t", AXIS, PERCENT).replace(".", ",")
        + ">>>>>End Processed Spectral Data<<<<<\n",
        (PERCENT, None, None),
    ),
    "avasoft7.ttt": (
        "Integration time: 10.00 ms\nspectrometer name: A1\0\0\0\0\nWave   ;Transmittance\n"
        "[nm]   ;[% transmittance]\n" + format_rows(";", AXIS, PERCENT) + "\0\0\0",
        (PERCENT, "nm", "transmittance"),
    ),
    "avasoft8.txt": (
        "\nIntegration time [ms]:  84.900\nWave   ;Sample   ;Dark     ;Reference;Reflectance\n"
        "[nm]   ;[counts] ;[counts] ;[counts] ;[%]\n\n"
        + format_rows(";", AXIS, SAMPLE, DARK, REFERENCE, PERCENT, number_format="{:9.3f}"),
        (PERCENT, "nm", "reflectance"),
    ),
    "avasoft8_scope.txt": (
        "Averaging Nr. [scans]: 9\nWave   ;Sample   ;Dark     ;Reference;\n"
        "[nm]   ;[counts] ;[counts] ;[counts] ;\n\n"
        + format_rows(";", AXIS, SAMPLE, DARK, REFERENCE),
        (SAMPLE, "nm", "counts"),
    ),
    "jaz.txt": (
        "Jaz Data File\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
        + format_rows("\t", AXIS, DARK, REFERENCE, SAMPLE, PERCENT)
        + ">>>>>End Processed Spectral Data<<<<<\n",
        (PERCENT, "nm", None),
    ),
    "nirscan.csv": (
        "Method:,Column 1,,\nShift Vector Coefficients:,-1.0,0.01,-0.0001,,\nSection 1,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
        + format_rows(",", AXIS, ABSORBANCE, REFERENCE, SAMPLE),
        (ABSORBANCE, "nm", "absorbance"),
    ),
    "innospectra.csv": (
        "Scan Config Name:,Hadamard 1,,,,,,Scan Config Name:,Factory,,\n***Scan Data***,,,,,,,,\n"
        "Wavelength (nm),Absorbance (AU),Reference Signal (unitless),Sample Signal (unitless)\n"
        + format_rows(",", AXIS, ABSORBANCE, REFERENCE, SAMPLE, line_end=",,,\n"),
        (ABSORBANCE, "nm", "absorbance"),
    ),
    "omnic.CSV": (
        format_rows(",", AXIS, ABSORBANCE, number_format="{:e}").replace("e+", "e+0"),
        (ABSORBANCE, None, None),
    ),
    "opus.dpt": (format_rows(",", AXIS[::-1], ABSORBANCE[::-1]), (ABSORBANCE, None, None)),
    "perkinelmer.asc": (
        "PE IR  SPECTRUM  ASCII  PEDS  1.60\n  -1\n15 3 40\n#HDR\n-1\n#GR\nCM-1\n%T\n1.0\n0.0\n"
        "900.0\n4.0\n40\n8\n60.0\n20.0\n#DATA\n" + format_rows("\t", AXIS, PERCENT),
        (PERCENT, "cm-1", "transmittance"),
    ),
    "perkinelmer.csv": (
        "Created as New Dataset,Sample 001 By Analyst\ncm-1,A\n"
        + format_rows(",", AXIS, ABSORBANCE),
        (ABSORBANCE, "cm-1", "absorbance"),
    ),
    "agilent.asp": (
        "40\n1056\n900\n1\n2\n4\n" + format_rows("", ABSORBANCE[::-1]),
        (ABSORBANCE, "cm-1", None),
    ),
    "cary.csv": (
        "Baseline 100%T,,leaf,\nWavelength (nm),%T,Wavelength (nm),%T,\n"
        + format_rows(",", AXIS, REFERENCE, AXIS, PERCENT, line_end=",\n")
        + "\nleaf,\nCollection Time: 10:21\nStart (nm),900.00\n",
        (PERCENT, "nm", "transmittance"),
    ),
    "jasco.txt": (
        "TITLE\t\nXUNITS\tNANOMETERS\nYUNITS\tABSORBANCE\nNPOINTS\t   40\nMINY\t0.2\nXYDATA\n"
        + format_rows("\t", AXIS, ABSORBANCE)
        + "\n##### Extended Information\n[Comments]\nData interval\t4 nm\n",
        (ABSORBANCE, "nm", "absorbance"),
    ),
    "shimadzu.txt": (
        '"leaf - RawData"\n"Wavelength nm."\t"Abs."\n'
        + format_rows("\t", AXIS, ABSORBANCE).replace(".", ","),
        (ABSORBANCE, "nm", "absorbance"),
    ),
    "renishaw.txt": (
        "#Wave\t\t#Intensity\n" + format_rows("\t", AXIS, SAMPLE),
        (SAMPLE, None, None),
    ),
    "bwtek.txt": (
        "File Version;BWSpec4\nlaser_wavelength;785\n"
        "Pixel;Wavelength;Raman Shift;Dark;Reference;Raw data #1;Dark Subtracted #1;"
        "Absorbance #1;\n"
        "0;   ;   ;1;1;1;1;0;\n"
        + format_rows(
            ";", PIXELS + 1, AXIS / 9, AXIS, DARK, REFERENCE, SAMPLE, PERCENT, ZEROS, line_end=";\n"
        ),
        (PERCENT, "cm-1", None),
    ),
    "neospectra.Spectrum": (
        "x_Axis:Wavelength (nm)\ty_Axis:%Reflectance\n" + format_rows("\t", AXIS, PERCENT),
        (PERCENT, "nm", "reflectance"),
    ),
    "german.csv": (
        "Wellenlänge [nm];Dunkel;Referenz;Probe;Transmission\n"
        + format_rows(";", AXIS, DARK, REFERENCE, SAMPLE, PERCENT).replace(".", ","),
        (PERCENT, "nm", "transmittance"),
    ),
    "numpy.txt": (
        "# wavelength dark white sample\n" + format_rows(" ", AXIS, DARK, REFERENCE, SAMPLE),
        (SAMPLE, None, "counts"),
    ),
    "micrometres.txt": (
        "Name: Kaolinite\nX Units: Wavelength (micrometers)\nY Units: Reflectance (percent)\n\n"
        + format_rows("\t", (AXIS / 1000).round(3), PERCENT),
        (PERCENT, "nm", "reflectance"),
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_export_gives_one_spectrum_with_its_units(name, line_end):
    text, (values, axis_unit, signal) = EXPORTS[name]
    result = read_text(text.replace("\n", line_end), name)
    np.testing.assert_allclose(result.X, [values], rtol=1e-12)
    np.testing.assert_allclose(result.X.columns, AXIS, rtol=1e-12)
    assert result.X.index.tolist() == [name.partition(".")[0]]
    assert (result.axis_unit, result.signal) == (axis_unit, signal)


@pytest.mark.parametrize(
    ("signal", "expected"),
    [("reflectance", PERCENT), ("counts", SAMPLE), ("dark", DARK), ("reference", REFERENCE)],
)
def test_signal_option_selects_a_channel(signal, expected):
    result = read_text(EXPORTS["avasoft8.txt"][0], signal=signal)
    np.testing.assert_array_equal(result.X, [expected])
    assert result.signal == signal


@pytest.mark.parametrize("signal", ["absorbance", "dark"])
def test_signal_that_the_file_lacks_is_refused(signal):
    with pytest.raises(ValueError, match="file says 'reflectance'"):
        read_text(EXPORTS["svc.sig"][0], signal=signal)


@pytest.mark.parametrize(
    "header", ["", "Some instrument\nGain: 2\n", "nm,U,V,W,Z\n", "nm,a,b,c,Sample\n"]
)
def test_unlabelled_channels_are_refused_and_the_named_options_solve_it(header):
    text = header + format_rows(",", AXIS, DARK, REFERENCE, SAMPLE, PERCENT)
    with pytest.raises(ValueError, match=r"samples or the channels.*--variable.*--transpose"):
        read_text(text)
    np.testing.assert_array_equal(read_text(text, variable="#5").X, [PERCENT])
    assert len(read_text(text, transpose=True)) == 4


@pytest.mark.parametrize(
    ("names", "expected_ids"),
    [
        ("Dark,Reference,oat,rye", ["oat", "rye"]),
        ("Dark,Reference,Sample 1,Sample 2", ["Sample 1", "Sample 2"]),
        ("oat_dark,rye_dark,oat_sample,rye_sample", ["oat", "rye"]),
        ("dark roast,white rice,Sample 1,B", ["dark roast", "white rice", "Sample 1", "B"]),
    ],
)
def test_samples_are_told_from_background_columns(names, expected_ids):
    result = read_text(
        f"Wavelength,{names}\n" + format_rows(",", AXIS, DARK, REFERENCE, SAMPLE, PERCENT * 2)
    )
    assert result.X.index.tolist() == expected_ids
    np.testing.assert_array_equal(result.X[-2:], [SAMPLE, PERCENT * 2])


def test_dark_scan_alone_requires_the_signal_option():
    text = "Wavelength,Dark\n" + format_rows(",", AXIS, DARK)
    with pytest.raises(ValueError, match=r"no scan of a sample.*--signal dark"):
        read_text(text)
    np.testing.assert_array_equal(read_text(text, signal="dark").X, [DARK])


@pytest.mark.parametrize(
    "header",
    ["nm,oat,nm,rye\n", "oat,,rye,\nWavelength (nm),Abs,Wavelength (nm),Abs\n", "x,oat,x,rye\n"],
)
def test_each_spectrum_may_have_its_own_axis_column(header, tmp_path):
    text = header + format_rows(",", AXIS, ABSORBANCE, AXIS, ABSORBANCE + 1)
    rows = [line.split(",") for line in text.splitlines()]
    pd.DataFrame(rows).to_excel(tmp_path / "pairs.xlsx", header=False, index=False)
    for result in (read_text(text), read_spectra(tmp_path / "pairs.xlsx")):
        np.testing.assert_allclose(result.X, [ABSORBANCE, ABSORBANCE + 1], rtol=1e-12)
        assert result.X.index.tolist() == ["oat", "rye"]


def test_axis_pairs_of_different_lengths_require_resample():
    short_axis = [*AXIS[::2], *[""] * 20]
    short_values = [*AXIS[::2] / 100, *[""] * 20]
    text = "nm,oat,nm,rye\n" + format_rows(",", AXIS, PERCENT, short_axis, short_values)
    with pytest.raises(ValueError, match="--resample"):
        read_text(text)
    result = read_text(text, resample=True)
    np.testing.assert_allclose(result.X, [PERCENT[:-1], AXIS[:-1] / 100], rtol=1e-12)


def test_repeated_wavelength_is_averaged():
    result = read_text(format_rows("\t", [900, 904, 908, 908, 912, 916], [1, 2, 3, 5, 6, 7]))
    assert result.X.iloc[0].to_dict() == {900: 1, 904: 2, 908: 4, 912: 6, 916: 7}
    assert "'908'" in result.notes[0]


def test_overlap_of_detectors_is_dropped():
    axis = np.r_[np.arange(350, 1000, 2.0), np.arange(985.5, 1900, 4.0)]
    result = read_text(format_rows(" ", axis, np.arange(len(axis))))
    assert result.X.iloc[0].is_monotonic_increasing
    assert result.X.shape == (1, len(axis) - 4)


def test_missing_values_outside_the_selected_range_are_ignored():
    text = format_rows(",", AXIS, ["#NaN", "", *PERCENT[2:]])
    with pytest.raises(ValueError, match=r"wavelength 900 is missing.*--columns"):
        read_text(text)
    np.testing.assert_array_equal(read_text(text, columns="908:1056").X, [PERCENT[2:]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("900.0\t", "9OO.0\t", "'9OO.0' in place of a wavelength"),
        ("960.0\t", "Error\n960.0\t", "Line 22 .* is among the data"),
        ("960.0\t", "960.0\t1\t", "Line 22 has 5 cells"),
        ("1056.0\t", "1O56.0\t", "Line 46 .* is among the data"),
        ("Channels: 40", "Channels: 50", "cut short: its header declares 50 points"),
    ],
)
def test_corrupt_export_error_names_the_cause(old, new, message):
    with pytest.raises(ValueError, match=message):
        read_text(EXPORTS["spectral_evolution.sed"][0].replace("\n" + old, "\n" + new))


def test_two_blocks_of_numbers_are_refused():
    with pytest.raises(ValueError, match="two separate blocks"):
        read_text(EXPORTS["shimadzu.txt"][0] * 2)


@pytest.mark.parametrize("name", EXPORTS)
def test_truncated_export_is_refused_or_gives_its_first_points(name):
    text, _ = EXPORTS[name]
    expected = read_text(text, name).X.iloc[0]
    for length in np.random.default_rng(0).integers(len(text), size=12):
        try:
            result = read_text(text[:length], name)
        except VicinalError:
            continue
        assert len(result) == 1
        is_different = result.X.iloc[0] != expected.reindex(result.X.columns)
        assert is_different.sum() <= ("no line ending" in " ".join(result.notes))


@pytest.mark.parametrize("name", EXPORTS)
def test_garbled_export_is_refused_or_changes_few_points(name):
    text, _ = EXPORTS[name]
    expected = read_text(text, name).X.iloc[0]
    rng = np.random.default_rng(1)
    data_start = len(text) // 3
    for index in rng.integers(data_start, len(text), size=20):
        garbled = text[:index] + rng.choice(list('x\0\n\t,;. -9"é')) + text[index + 1 :]
        try:
            result = read_text(garbled, name)
        except VicinalError:
            continue
        assert len(result) == 1
        # A changed digit cannot be detected, and a repeated wavelength affects two points.
        assert (result.X.iloc[0].reindex(expected.index) != expected).sum() <= 2


def test_numbered_dark_columns_beside_samples_are_ambiguous():
    text = "nm,dark_1,dark_2,milk_1,milk_2\n" + format_rows(",", AXIS, DARK, DARK, SAMPLE, PERCENT)
    with pytest.raises(ValueError, match=r"'dark_1', 'dark_2' may be samples"):
        read_text(text)
    assert len(read_text(text, transpose=True)) == 4
    assert read_text(text, signal="counts").X.index.tolist() == ["milk_1", "milk_2"]


@pytest.mark.parametrize(
    ("ids", "expected_ids"),
    [(["Dark", "Reference", "Sample"], ["leaf"]), (["dark", "White ref 1", "dark_1"], ["dark_1"])],
)
def test_background_rows_of_a_wide_table_are_not_samples(ids, expected_ids):
    result = read_text(pd.DataFrame([DARK, REFERENCE, SAMPLE], ids, AXIS).to_csv())
    np.testing.assert_array_equal(result.X, [SAMPLE])
    assert result.X.index.tolist() == expected_ids


@pytest.mark.parametrize("title", ["", "Wheat 2024\n"])
@pytest.mark.parametrize("names", ["bag,reference", "fat,ref", "id,Wavelength (nm)"])
def test_wide_table_with_a_sorted_first_column_is_not_a_scan(title, names):
    rows = format_rows(",", AXIS, ZEROS + 785, PERCENT, SAMPLE, DARK)
    result = read_text(f"{title}{names},X1100,X1102,X1104\n{rows}")
    np.testing.assert_array_equal(result.X, np.column_stack([PERCENT, SAMPLE, DARK]))


@pytest.mark.parametrize("mark", [".", " ", "\u00a0", "'"])
def test_thousands_separators_are_removed(mark):
    rows = format_rows(";", AXIS, SAMPLE, number_format="{:_.2f}")
    result = read_text("nm;Intensity\n" + rows.replace(".", ",").replace("_", mark))
    assert result.X.iloc[0].to_dict() == dict(zip(AXIS, SAMPLE, strict=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_rows(",", AXIS + 0.5, PERCENT).replace(".", ","), "both the separator and"),
        ("nm,a,b\n" + format_rows(",", AXIS, DARK, SAMPLE, PERCENT), "Line 2 .* 4 cells"),
        ("nm,a,,c\n" + format_rows(",", AXIS, DARK, SAMPLE, 2 * PERCENT), "Column 3 has no id"),
        ("nm,abs\nabout " + format_rows(",", AXIS, ABSORBANCE), "'about 900.0'"),
    ],
)
def test_ambiguous_columns_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_row_named_dark_with_a_reference_value_is_a_sample():
    table = pd.DataFrame([SAMPLE, PERCENT], ["dark", "milk"], AXIS).assign(fat=[41.5, 30.2])
    assert read_text(table.to_csv()).X.index.tolist() == ["dark", "milk"]
