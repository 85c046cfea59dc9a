import hashlib
import http.client
import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from vicinal.cli import main
from vicinal.exceptions import InvalidParameterError

requests = pytest.importorskip("requests")
pytest.importorskip("fastapi")

from vicinal.service.app import MAX_BODY_BYTES, create_app  # noqa: E402
from vicinal.service.security import check_exposure  # noqa: E402

PREDICT = "/models/protein/predict"


def send(method, url, **options):
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        return session.request(method, url, timeout=30, **options)


@pytest.fixture
def body(samples):
    X = samples[100:].loc[:, "1100":]
    wavelengths = X.columns.astype(float).tolist()
    return {"ids": X.index.tolist(), "wavelengths": wavelengths, "spectra": X.to_numpy().tolist()}


def read_predictions(response):
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["predictions"]).set_index("id")


def test_json_gives_the_numbers_of_predict_in_any_column_order(url, body, samples, calibration):
    body["wavelengths"].reverse()
    for spectrum in body["spectra"]:
        spectrum.reverse()
    actual = read_predictions(send("POST", url + PREDICT, json=body))
    pd.testing.assert_frame_equal(actual, calibration.predict(samples[100:]), rtol=1e-9)


def test_classes_are_served_and_ids_and_wavelengths_are_optional(url, body, samples):
    response = send("POST", f"{url}/models/grain type/predict", json={"spectra": body["spectra"]})
    table = read_predictions(response)
    assert table["material"].tolist() == samples["material"][100:].tolist()
    assert table.index[:2].tolist() == ["1", "2"]


@pytest.mark.parametrize("values", [[None, *[0.5] * 39], [0.5] * 40, [1e160, *[0.5] * 39]])
def test_one_bad_spectrum_costs_only_its_row(url, body, values):
    expected = read_predictions(send("POST", url + PREDICT, json=body))
    body["spectra"][0] = values
    actual = read_predictions(send("POST", url + PREDICT, json=body))
    assert pd.isna(actual["protein"].iloc[0])
    assert actual["flag"].iloc[0] == "no usable spectrum"
    pd.testing.assert_frame_equal(actual[1:], expected[1:], rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ids": ["only"]}, "10 spectra, but 1 ids"),
        ({"wavelengths": [1100.0, 1102.0]}, "has 40 values, but 2 are expected"),
        ({"wavelengths": list(range(40))}, "another wavelength axis"),
        ({"wavelengths": [1100] * 40}, "another wavelength axis"),
        ({"spectra": []}, "body.spectra"),
        ({"spectra": [["high"]]}, "body.spectra.0.0"),
        ({"path": "library.csv"}, "body.path"),
    ],
)
def test_invalid_json_gets_422_with_its_cause(url, body, change, message):
    response = send("POST", url + PREDICT, json=body | change)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_upload_gives_the_same_result_and_is_not_kept(url, body, samples, server_directory):
    text = samples[100:].to_csv(sep=";", decimal=",")
    files = {"files": ("../scans.csv", text)}
    actual = read_predictions(send("POST", f"{url}{PREDICT}-files", files=files))
    expected = read_predictions(send("POST", url + PREDICT, json=body))
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)
    assert not list((server_directory / "temporary").iterdir())


def test_download_keeps_a_formula_as_text(url, samples):
    files = {
        "files": ("scans.csv", samples[100:102].set_axis(["=1+1", "b"]).to_csv(index_label="id"))
    }
    response = send("POST", f"{url}{PREDICT}-files?format=csv", files=files)
    assert pd.read_csv(io.BytesIO(response.content))["id"].tolist() == ["'=1+1", "b"]


@pytest.mark.parametrize("text", ["", "id,900,902,904\na,1,2,4\nb,2,3,7\n"])
def test_invalid_file_gets_the_message_of_the_shell(
    url, server_directory, tmp_path, monkeypatch, capsys, text
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.csv").write_text(text)
    assert main(["predict", str(server_directory / "protein.vicinal"), "bad.csv"]) == 1
    response = send("POST", f"{url}{PREDICT}-files", files={"files": ("bad.csv", text)})
    assert response.status_code == 422
    assert f"Error: {response.json()['detail']}\n" in capsys.readouterr().err


def test_oversized_body_gets_413_before_it_is_sent(url):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    try:
        headers = {"Content-Length": str(MAX_BODY_BYTES + 1), "Content-Type": "application/json"}
        connection.request("POST", PREDICT, headers=headers)
        assert connection.getresponse().status == 413
    finally:
        connection.close()


def test_models_are_listed_with_hashes_and_without_library_rows(url, server_directory):
    response = send("GET", f"{url}/models")
    expected = hashlib.sha256((server_directory / "protein.vicinal").read_bytes()).hexdigest()
    assert [model["name"] for model in response.json()["models"]] == ["protein", "grain type"]
    assert response.json()["models"][0]["sha256"] == expected
    assert "S0001" not in response.text


def test_health_and_schema_are_served_but_no_file(url, body):
    assert send("GET", f"{url}/health").json()["status"] == "ok"
    assert "/models/{name}/predict" in send("GET", f"{url}/openapi.json").json()["paths"]
    for path in ("/protein.vicinal", "/models/protein", "/docs"):
        assert send("GET", url + path).status_code == 404
    assert send("POST", f"{url}/models/fat/predict", json=body).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_host_and_origin_are_checked(url, body, headers, status):
    assert send("POST", url + PREDICT, json=body, headers=headers).status_code == status


def test_token_is_required_once_it_is_set(protected_url, token, body):
    for credentials, status in (("", 401), ("Bearer wrong", 401), (f"Bearer {token}", 200)):
        headers = {"Authorization": credentials}
        assert (
            send("POST", protected_url + PREDICT, json=body, headers=headers).status_code == status
        )
        assert send("GET", f"{protected_url}/models", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "lab.example"])
def test_other_addresses_need_a_long_token(host, token):
    for weak_token in (None, "", "short"):
        with pytest.raises(InvalidParameterError, match="VICINAL_TOKEN"):
            check_exposure(host, weak_token)
    check_exposure(host, token)


def test_two_models_with_one_name_are_refused(server_directory):
    with pytest.raises(InvalidParameterError, match="named 'protein'"):
        create_app([server_directory / "protein.vicinal"] * 2)


def test_concurrent_clients_get_the_same_numbers(url, body):
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda _: send("POST", url + PREDICT, json=body), range(64)))
    assert {response.status_code for response in responses} == {200}
    assert len({response.text for response in responses}) == 1
