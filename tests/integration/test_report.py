import os
import re
import shutil
import subprocess
from html import escape

import pytest

import dagscore as ds
from common import generate_correlated_frame

MARKUP = "<script>document.title='taken'</script><img src=x>"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    settings = {
        "format": 1,
        "kind": "compare",
        "title": MARKUP,
        "data": generate_correlated_frame().rename(columns={"a": MARKUP, "b": r"$\b$"}),
        "graphs": {MARKUP: [[MARKUP, r"$\b$"]], "{{ 6 * 7 }}": "c"},
        "priors": {MARKUP: "bge"},
    }
    ds.run(settings, directory)
    return directory / "report.html"


def test_the_page_has_every_part_and_needs_no_other_file(report):
    page = report.read_text(encoding="utf-8")
    for part in ("verdict", "<table", "Methods", "Geiger and Heckerman", "Settings", "{{ 6 * 7 }}"):
        assert part in page
    assert {source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {
        "data:image/png;base64,"
    }
    assert "<script" not in page


def test_any_result_becomes_a_page(tmp_path):
    result = ds.learn(ds.simulate("a -> c <- b"))
    page = ds.write_report(result, tmp_path / "page.html", "Mine").read_text(encoding="utf-8")
    assert "<h1>Mine</h1>" in page
    assert page.count("<img") == len(result.plots())


@pytest.mark.skipif(
    not BROWSER and "DAGSCORE_REQUIRE_BROWSER" not in os.environ, reason="Chromium is not installed"
)
def test_users_text_stays_text_in_a_browser(report, tmp_path):
    offline_flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", *offline_flags]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium refuses root otherwise.
    command = [BROWSER, *flags, f"--user-data-dir={tmp_path}", "--dump-dom", report.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert f"<title>{escape(MARKUP, quote=False)}</title>" in page
    assert f"<h1>{escape(MARKUP, quote=False)}</h1>" in page
    assert "<script" not in page
    assert page.count("<img") == page.count('<img alt="Plot') == 3
