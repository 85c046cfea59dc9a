"""The technician's page, driven in headless Chromium."""

import os
import shutil

import pandas as pd
import pytest

webdriver = pytest.importorskip("selenium.webdriver")
wait = pytest.importorskip("selenium.webdriver.support.wait")

DROP_SCRIPT = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([arguments[0]], "dropped.csv"));
document.getElementById("drop-zone").dispatchEvent(
  new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
"""


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(download_directory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run no-proxy-server disable-sync"
    for flag in [*flags.split(), "disable-background-networking", "disable-component-update"]:
        options.add_argument(f"--{flag}")
    if os.name == "posix" and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option(
        "prefs", {"download.default_directory": str(download_directory)}
    )
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        yield browser


def wait_until(browser, condition):
    return wait.WebDriverWait(browser, 30, 0.05).until(lambda _: condition())


def wait_for_element(browser, element_id):
    element = browser.find_element("id", element_id)
    wait_until(browser, element.is_displayed)
    return element


def read_rows(browser):
    wait_for_element(browser, "results")
    rows = browser.find_elements("css selector", "tbody tr")
    return [[cell.text for cell in row.find_elements("tag name", "td")] for row in rows]


def test_scans_are_predicted_flagged_and_downloaded(
    browser, url, samples, calibration, download_directory
):
    scans = samples[100:103].set_axis(["<img src=x>", "flat", "c"]).rename_axis("id")
    scans.loc["flat", "1100":] = 0.5
    expected = calibration.predict(scans, invalid="empty")["protein"]
    browser.get(url)
    wait_for_element(browser, "controls")
    browser.execute_script(DROP_SCRIPT, scans.to_csv())
    rows = read_rows(browser)
    assert rows[0][:2] == ["<img src=x>", f"{expected.iloc[0]:#.4g}"]
    assert rows[1][-1] == "no usable spectrum"

    browser.find_element("id", "download").click()
    path = download_directory / "protein-predictions.csv"
    wait_until(browser, lambda: path.exists() and path.stat().st_size)
    assert pd.read_csv(path)["protein"].tolist() == pytest.approx(expected.tolist(), nan_ok=True)
    resources = browser.execute_script("return performance.getEntriesByType('resource')")
    assert all(resource["name"].startswith(url) for resource in resources)


def test_token_model_choice_and_error_message(browser, protected_url, token, samples, tmp_path):
    samples[100:102].to_csv(tmp_path / "scans.csv")
    browser.get(protected_url)
    wait_for_element(browser, "token").send_keys(f"{token}\n")
    wait_for_element(browser, "controls")
    browser.find_element("css selector", "option[value='grain type']").click()
    browser.find_element("id", "files").send_keys(str(tmp_path / "scans.csv"))
    assert [row[1] for row in read_rows(browser)] == samples["material"][100:102].tolist()

    browser.execute_script(DROP_SCRIPT, "id,900,902,904\na,1,2,4\nb,2,3,7\n")
    assert "axis" in wait_until(browser, lambda: browser.find_element("id", "error").text)
    assert not browser.find_element("id", "results").is_displayed()
