"""Files from real instruments, against the values that other software reads from them."""

import pytest
from shared_data import SHARED, needs_shared

from vicinal import read_spectra

pytestmark = needs_shared


@pytest.mark.parametrize(
    ("name", "shape", "axis_ends", "first_value", "signal"),
    [
        ("files/PE1800.DX", (1, 3301), (4000, 700), 1.016, "transmittance"),
        ("files/dupdec1.jdx", (1, 3951), (4400, 450), 82.25, "transmittance"),
        ("files/sqzdupd1.jdx", (1, 18669), (5000.0323, 499.955), 0.98287026, "transmittance"),
        ("files/SPECFILE.DX", (1, 1801), (400, 4000), 31276 * 0.00312499, "transmittance"),
        (
            "files/isopropanol_ASDF.jdx",
            (1, 9541),
            (400.196, 5000.04),
            1058 * 2.8404452e-5,
            "absorbance",
        ),
        # Its 335 pairs have 264 distinct wavelengths.
        ("files/toluene.jdx", (1, 264), (274.957, 233.817), 1.058566, None),
        ("files/issue82_Opus_test.0", (1, 1112), (12488, 3600), 0.9984222, "absorbance"),
        ("files/MMP_2107_Test1.001", (1, 1899), (11540, 3948), 0.07139988, "absorbance"),
        ("files/617262_1TP_C-1_A5.0", (1, 3578), (599.739, 7497.698), 1.4760381, "absorbance"),
        ("files/629266_1TP_A-1_C1.0", (1, 3578), (599.760, 7497.969), 1.6059595, "absorbance"),
        ("files/nir.spc", (20, 700), (1100, 2498), 0.00020048395, "kubelka-munk"),
        ("files/m_ordz.spc", (10, 857), (698.2297, 4000.3547), 0.02219367, "absorbance"),
        ("files/v7sample00003.asd", (1, 2151), (350, 2500), 0.68940665, "reflectance"),
        ("files/v6sample00000.asd", (1, 2151), (350, 2500), 29.311738, "counts"),
        ("files/soil.asd", (1, 2151), (350, 2500), 0.14260218, "reflectance"),
        ("files/VALK10_first20.NIR", (20, 1050), (400, 2498), 0.09985662, "absorbance"),
        ("files/optimized.sli", (313, 180), (400, 2450), 0.1350405, None),
        ("files/scpdata_dso.mat", (20, 426), (2210.06, 1800.25), 9.1202557e-05, None),
        ("files/2-BaSO4_0.SPA", (1, 11098), (6000.04, 649.904), 2.2815363, "absorbance"),
        ("files/spectra.sp", (1, 3301), (4000, 700), 0.03723936, "absorbance"),
        ("inputs/jcamp_dark_reference.jdx", (1, 30), (900, 1016), 25, "transmittance"),
        ("inputs/jcamp_decimal_comma.jdx", (1, 30), (900, 1016), 25, "transmittance"),
        ("inputs/dataset_object.mat", (4, 30), (900, 1016), 0.25, None),
    ],
)
def test_file_gives_published_values(name, shape, axis_ends, first_value, signal, capfd):
    spectra = read_spectra(SHARED / name)
    assert (spectra.X.shape, spectra.signal) == (shape, signal)
    # The published limits have six digits, and are in the order of the file.
    assert spectra.X.columns[[0, -1]].tolist() == pytest.approx(sorted(axis_ends), rel=3e-6)
    first_column = 0 if axis_ends[0] < axis_ends[1] else -1
    assert spectra.X.iloc[0, first_column] == pytest.approx(first_value, rel=2e-7)
    assert capfd.readouterr() == ("", "")


def test_dataset_ids_come_from_labels():
    spectra = read_spectra(SHARED / "files/scpdata_dso.mat")
    assert spectra.X.index[0].startswith("*Résultat de Soustraction")
    assert spectra.axis_unit == "cm-1"


def test_block_of_compound_file_can_be_chosen():
    path = SHARED / "files/compound.jdx"
    with pytest.raises(ValueError, match="--variable 1"):
        read_spectra(path)
    assert read_spectra(path, variable="1").X.shape == (1, 1976)


def test_deleted_channel_is_named():
    with pytest.raises(ValueError, match="'rock_b' at wavelength 900 is missing"):
        read_spectra(SHARED / "inputs/deleted_channel.hdr")
