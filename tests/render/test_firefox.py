"""The same scripts and styles in a second engine."""

import os
import shutil

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette

from tests.support import MODELS, cli


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program and not os.environ.get("CI"):
        pytest.skip("no Firefox on PATH")
    folder = tmp_path_factory.mktemp("firefox")
    offline = {"network.proxy.type": 1, "network.proxy.socks": "", "network.dns.disabled": True}
    driver = Marionette(bin=program, headless=True, gecko_log=str(folder / "log"), workspace=str(folder), prefs=offline)
    driver.start_session()
    driver.set_window_rect(width=500, height=900)
    yield driver
    driver.quit(in_app=False)


def test_a_models_page_sorts_zooms_and_keeps_the_focus(firefox, tmp_path):
    cli(MODELS / "unet3d.dynamo.onnx", "--target", "t4", "-o", tmp_path / "page.html")
    firefox.navigate((tmp_path / "page.html").as_uri())
    firefox.find_element(By.CSS_SELECTOR, "#table th:nth-child(6) button").send_keys("\ue007")
    assert firefox.find_element(By.CSS_SELECTOR, "#table td").text == "up"
    assert firefox.execute_script("return document.activeElement.textContent") == "Params"
    firefox.find_element(By.CSS_SELECTOR, "#icicle button[title^='decoder:']").click()
    assert firefox.execute_script("return document.activeElement.title").startswith("decoder:")
    assert len(firefox.find_elements(By.CSS_SELECTOR, ".charts svg")) == 3


def test_a_zoos_page_fits_a_narrow_window_and_opens_a_model(firefox, tmp_path):
    cli("audit", MODELS / "*.ts.onnx", "-o", tmp_path / "zoo.html")
    firefox.navigate((tmp_path / "zoo.html").as_uri())
    firefox.find_element(By.CSS_SELECTOR, "#table tbody button").click()
    assert firefox.find_element(By.CSS_SELECTOR, "#detail h2").text == "transformer.ts.onnx: ok"
    assert firefox.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")


def test_a_page_prints_its_last_row_and_column_and_escape_zooms_out(firefox, tmp_path):
    cli(MODELS / "transformer.ts.onnx", "--target", "t4", "--sparsity", "-o", tmp_path / "page.html")
    firefox.navigate((tmp_path / "page.html").as_uri())
    for selector in ("#icicle [title^='blocks:']", "#icicle [title^='blocks.1:']", "#trail button:nth-of-type(2)"):
        firefox.find_element(By.CSS_SELECTOR, selector).click()
    firefox.find_element(By.CSS_SELECTOR, "#icicle button").send_keys("\ue00c")
    assert [each.text for each in firefox.find_elements(By.CSS_SELECTOR, "#trail button")] == ["model"]
    firefox.execute_script("window.dispatchEvent(new Event('beforeprint'))")
    headings = "return [...document.querySelectorAll(arguments[0])].map((cell) => cell.textContent)"
    printed = firefox.execute_script(headings, ["th:not(.elsewhere, .pinned) button"])
    assert printed == firefox.execute_script(headings, ["#table th:not(.pinned)"])
