"""The layout of reports in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

import vicinal
from vicinal import report

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1100,900",
]
A4_TEXT_WIDTH_PIXELS = 688

HOVER_SCRIPT = """
const getTooltipAt = marker => {
  marker.scrollIntoView({block: "center"});
  const box = marker.getBoundingClientRect();
  const element = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return element.querySelector(":scope > title")?.textContent ?? null;
};
const getMarkers = root => [...root.querySelectorAll(".samples title")].map(t => t.parentNode);
const residualMarkers = getMarkers(document.querySelectorAll("svg")[1])
  .sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y);
return {
  extremeIds: [getTooltipAt(residualMarkers[0]), getTooltipAt(residualMarkers.at(-1))],
  tooltips: getMarkers(document).map(getTooltipAt),
  chartWidths: [...document.querySelectorAll("svg")].map(svg => svg.clientWidth),
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  requestCount: performance.getEntriesByType("resource").length,
};
"""
PAPER_SCRIPT = f"""
document.body.style = "width: {A4_TEXT_WIDTH_PIXELS}px; padding: 0; font-size: 9.5pt";
const cells = [...document.querySelectorAll("td")];
return {{
  flagWidths: cells.filter(cell => /spike at/.test(cell.textContent)).map(c => c.clientWidth),
  tableWidths: [...document.querySelectorAll("table")].map(table => table.offsetWidth),
}};
"""


@pytest.fixture
def run_chromium(tmp_path):
    executable = shutil.which("chromium")
    if executable is None:
        if os.environ.get("CI"):
            pytest.fail("CI must have chromium on its PATH")
        pytest.skip("chromium is not on the PATH")
    flags = [*CHROMIUM_FLAGS, f"--user-data-dir={tmp_path / 'profile'}"]
    if os.name == "posix" and os.geteuid() == 0:
        flags.append("--no-sandbox")

    def run_chromium(html, *options):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        arguments = [executable, *flags, *options, path.as_uri()]
        return subprocess.run(
            arguments, capture_output=True, check=True, timeout=120
        ).stdout.decode()

    return run_chromium


@pytest.fixture
def evaluate_script(run_chromium):
    def evaluate_script(html, function_body):
        # The page's content security policy forbids every script, so this copy omits it.
        html = re.sub("<meta http-equiv[^>]*>", "", html)
        script = f"document.body.textContent = JSON.stringify((() => {{{function_body}}})());"
        dom = run_chromium(html.replace("</body>", f"<script>{script}</script>"), "--dump-dom")
        return json.loads(unescape(re.search("<body[^>]*>(.*)</body>", dom, re.DOTALL)[1]))

    return evaluate_script


def test_hovering_shows_the_id_of_the_point(evaluate_script, page, calibration):
    result = evaluate_script(page.html, HOVER_SCRIPT)
    residuals = calibration.target().validation["residual"]
    assert result["extremeIds"] == [residuals.idxmax(), residuals.idxmin()]
    assert len(result["tooltips"]) == 4 * len(calibration.ids)
    assert None not in result["tooltips"]
    assert min(result["chartWidths"]) > 400
    assert (result["overflow"], result["requestCount"]) == (0, 0)


def test_flags_of_three_targets_are_readable_on_paper(evaluate_script, samples):
    targets = ["protein", "fat", "moisture"]
    calibration = vicinal.calibrate(samples[10:80], targets, "pls", preprocess="none")
    html = report.prediction_report(calibration, samples[80:]).html()
    result = evaluate_script(html, PAPER_SCRIPT)
    assert min(result["flagWidths"]) > 150
    assert max(result["tableWidths"]) <= A4_TEXT_WIDTH_PIXELS


def test_calibration_report_prints_on_a_few_pages(run_chromium, page, tmp_path):
    pdf_path = tmp_path / "page.pdf"
    run_chromium(page.html, f"--print-to-pdf={pdf_path}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf_path.read_bytes())) <= 4
