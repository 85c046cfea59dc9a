from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

import vicinal


def write_image(name, cube, wavelengths):
    pytest.importorskip("spectral")
    cube.astype("<f8").tofile(f"{name}.img")
    Path(f"{name}.hdr").write_text(
        "ENVI\nlines = {}\nsamples = {}\nbands = {}\n".format(*cube.shape)
        + "data type = 5\nbyte order = 0\ninterleave = bip\n"
        + f"wavelength = {{{', '.join(wavelengths)}}}\n"
    )


@pytest.fixture
def scene(run_command, samples, monkeypatch):
    """Write a 10 x 13 image that is read in several tiles. Return it, and its usable pixels."""
    X = samples.loc[:, "1100":]
    cube, mask = X.to_numpy(copy=True).reshape(10, 13, -1), np.ones((10, 13, 1))
    cube[0, 1], cube[5, 2, 7], cube[9, 3], mask[2:4] = 0, np.nan, 0.5, 0
    cube[6, 6, 20] += 0.3
    write_image("scene", cube, X.columns)
    write_image("mask", mask, ["1"])
    monkeypatch.setattr(vicinal.io.Image.tiles, "__defaults__", (26,))
    is_usable = mask[..., 0] == 1
    is_usable[0, 1] = is_usable[5, 2] = is_usable[9, 3] = False
    return cube, is_usable


def test_image_is_predicted_to_a_map(run_command, scene, calibration):
    cube, is_usable = scene
    assert (
        run_command("predict m.vicinal scene.hdr --mask mask.hdr -o map.hdr --report r.html").status
        == 0
    )
    layers = np.fromfile("map.img", "<f4").reshape(-1, 10, 13)
    expected = calibration.predict(cube[is_usable])
    assert f"band names = {{{', '.join(expected.columns)}}}" in Path("map.hdr").read_text()
    assert np.isnan(layers[:, ~is_usable]).all()
    assert_allclose(layers[:3, is_usable].T, expected.iloc[:, :3], rtol=1e-6)
    assert_array_equal(layers[-1, is_usable], expected["flag"] != "")
    assert layers[-1, 6, 6] == 1
    assert imread("map.png").std() > 0.1
    assert "data:image/png" in Path("r.html").read_text()


def test_class_map_contains_class_indices(run_command, scene, samples):
    run_command("fit library.csv -t material --method pls --preprocess none")
    assert run_command("predict material.vicinal scene.img -o map.png").status == 0
    assert "0 is barley; 1 is maize; 2 is wheat" in Path("map.hdr").read_text()
    codes = np.fromfile("map.img", "<f4").reshape(-1, 10, 13)[0, 1]
    assert_array_equal(
        np.array(["barley", "maize", "wheat"])[codes.astype(int)], samples.material[13:26]
    )


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("", "-o map.hdr"),
        ("-o scene.img", "also an input"),
        ("--mask mask.hdr -o mask.img", "also an input"),
        ("-o map.hdr --report map.png", "Two outputs"),
        ("new.csv -o map.hdr", "on its own"),
        ("-o map.hdr --sheet 2", "--sheet"),
    ],
)
def test_invalid_map_options_are_rejected(assert_refused, scene, options, expected_text):
    assert expected_text in assert_refused(f"predict m.vicinal scene.hdr {options}")


def test_interrupted_map_leaves_no_file(run_command, scene, monkeypatch):
    before, read = set(Path().iterdir()), vicinal.io.Image.read

    def read_until_interrupted(image, start, stop):
        if start > 4:
            raise KeyboardInterrupt
        return read(image, start, stop)

    monkeypatch.setattr(vicinal.io.Image, "read", read_until_interrupted)
    assert run_command("predict m.vicinal scene.hdr -o map.hdr").status == 130
    assert set(Path().iterdir()) == before


def test_distributed_results_equal_local_results(run_command, scene):
    distributed = pytest.importorskip("distributed")
    local = run_command("predict m.vicinal library.csv new.csv").table
    run_command("predict m.vicinal scene.hdr -o local.hdr")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        option = f"--scheduler {cluster.scheduler_address}"
        distributed_table = run_command(
            f"predict m.vicinal library.csv new.csv {option} --report r.html"
        ).table
        assert run_command(f"predict m.vicinal scene.hdr -o remote.hdr {option}").status == 0
    pd.testing.assert_frame_equal(distributed_table, local, rtol=1e-8)
    assert_allclose(np.fromfile("remote.img", "<f4"), np.fromfile("local.img", "<f4"), rtol=1e-6)


@pytest.mark.parametrize("name", ["map.png", "map.img", "map.hdr"])
def test_map_replaces_only_an_earlier_map(run_command, assert_refused, scene, name):
    command_line = "predict m.vicinal scene.hdr -o map.hdr"
    Path(name).write_text("user data")
    assert "--overwrite" in assert_refused(command_line)
    assert run_command(f"{command_line} --overwrite").status == 0
    assert run_command(command_line).status == 0
