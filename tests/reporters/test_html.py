"""The page, as text and in headless Chromium."""

import os
import re
import shutil

import pytest

import awkward
from helpers import random_frame, run

FRAME = random_frame(0, 300)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs selenium, of the extra 'dev'")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking "
        "disable-component-update disable-sync"
    )
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [
        *flags.split(),
        "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
        f"user-data-dir={tmp_path_factory.mktemp('profile')}",
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's page. Returns a function from a CSS selector to the text of what it matches."""

    def opened(result, width=1200):
        result.save(tmp_path / "report.html")
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get((tmp_path / "report.html").as_uri())
        assert not browser.get_log("browser")
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        return lambda css: browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", css
        )

    return opened


@pytest.mark.parametrize("width", [1200, 360])
def test_the_list_funnel_proof_and_plot(show, width):
    result = run(FRAME, "y", selectors=["rrs", "orl"])
    texts = show(result, width)
    assert len(texts("#list .row")) == len(result.rules) + 1
    assert texts("#funnel .row b") == ["boost", "rrs", "orl"]
    assert texts("#proof") == [result.proof]
    assert len(texts("#plot .chosen")) == len(result.rules)
    assert len(texts("[data-stage=rrs] .bar i")) == 5 * len(result.rules)


def test_the_table_sorts_and_searches(show, browser):
    result = run(FRAME, "y", "eclat")
    texts = show(result)
    browser.find_element("xpath", "//th/button[.='covered']").click()
    assert list(map(int, texts("#table tbody td:nth-child(4)"))) == sorted(result.rules.measures["covered"])[::-1][:25]
    browser.find_element("id", "search").send_keys("BLUE flag")
    expected = sum("blue" in str(rule) and "flag" in str(rule) for rule in result.rules)
    assert texts("#found")[0].endswith(f"of {expected}")


def test_action_rules_have_their_view(show):
    result = run(FRAME, "y", "eclat", "achievability positive=a domain={columns={colour='actionable'}}")
    assert all(
        "CHANGE TO colour" in row and "can follow" in row for row in show(result)("[data-stage=achievability] .row")
    )
    assert len(show(result)("[data-stage=achievability] .row")) == 25


def test_names_and_values_stay_text(show):
    texts = show(awkward.run(), 360)
    assert len(texts("script")) == 2
    assert all(any(awkward.WORDS[0] in text for text in texts(css)) for css in ("#list .row", "td"))
    assert awkward.LABELS[0] in texts("#list .key")


def test_a_hundred_thousand_rules_make_a_small_page_that_says_what_it_leaves_out(show, tmp_path):
    wide = FRAME.assign(**{f"n{i}": random_frame(i + 1, 300)["ratio"] for i in range(4)})
    result = run(wide, "y", "eclat thresholds=true min_confidence=0")
    assert len(result.rules) > 100_000
    assert f"leaves out {len(result.rules) - 5000:,}" in " ".join(show(result)("#left-out")[0].split())
    assert (tmp_path / "report.html").stat().st_size < 1_000_000


def test_the_page_is_offline_holds_no_rows_and_escapes_its_data():
    page = run(FRAME.assign(person=[f"secret{i}" for i in range(300)]), "y").report("html")
    assert "secret" not in page
    assert not re.search(r"https?:|\b(src|href)=|url\(", page)
    data = re.search(r'type="application/json">(.*?)</script>', awkward.run().report("html"), re.DOTALL)[1]
    assert "<" not in data and "\\u003cscript>" in data
