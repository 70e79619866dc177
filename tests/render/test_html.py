"""The pages in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from onnx import helper, load
from playwright.sync_api import sync_playwright

import onnxscan
from tests.support import MODELS, cli, from_nodes, save

EVIL = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-quic"]
        )


@contextmanager
def opened(browser, path, **options):
    page, faults, requests = browser.new_page(**options), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert (faults, requests) == ([], [path.as_uri()])


def names(page):
    return page.locator("#table tbody td:first-child").all_text_contents()


def test_a_models_page(browser, tmp_path):
    model = load(MODELS / "unet3d.dynamo.onnx")
    model.graph.node[0].name = EVIL
    options = "--receptive-field", "--sparsity", "--measure", "--device", "cpu", "-i", "1x1x8x8x8"
    cli(save(model, tmp_path), *options, "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert names(page)[:2] == ["encoder", "encoder.0"]
        page.click("#table th:has-text('Params')")
        assert names(page)[:3] == ["up", "middle", "middle.0"]
        page.click("#table th:has-text('Params')")
        assert names(page)[-1] == "up"
        page.fill("#search", "DECODER.")
        assert sorted(names(page)) == ["decoder.0", "decoder.2"]
        page.click("#views button:has-text('Nodes')")
        page.fill("#search", "script")
        assert (names(page), page.locator("img").count()) == ([EVIL], 0)

        tile, whole = page.locator("#icicle button[title^='up:']"), page.locator("#icicle").bounding_box()["width"]
        assert tile.bounding_box()["width"] / whole == pytest.approx(33_554_432 / 168_558_592, abs=0.01)
        page.click("#metrics button:has-text('Parameters')")
        assert tile.bounding_box()["width"] / whole == pytest.approx(8200 / 15_378, abs=0.01)
        page.click("#icicle button[title^='middle:']")
        assert (tile.count(), page.locator("#trail button").all_text_contents()) == (0, ["model", "middle"])
        page.click("#trail button:has-text('model')")
        page.click("#metrics button:has-text('Measured time')")
        assert "ms" in tile.get_attribute("title")
        assert [page.locator(f"#{name} svg").count() for name in ("memory", "intensity", "field", "sparsity")] == [
            1
        ] * 4


def test_predicted_times_have_a_roofline_and_an_icicle(browser, tmp_path):
    cli(MODELS / "unet3d.dynamo.onnx", "--target", "t4", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        page.click("#metrics button:has-text('Predicted time')")
        assert " ms, " in page.locator("#icicle button[title^='up:']").get_attribute("title")
        tips = page.locator("#roofline circle:has-text('bound by')").all_text_contents()
        assert len(tips) == 9, "five convolutions, three activations and a pool"


def test_a_model_with_nothing_to_count_in_light_and_dark(browser, tmp_path):
    cli(save(from_nodes([helper.make_node("Odd", ["x"], ["y"])], [1]), tmp_path), "-o", tmp_path / "page.html")
    colours = set()
    for scheme in ("light", "dark"):
        with opened(browser, tmp_path / "page.html", color_scheme=scheme) as page:
            assert "no cost rule for Odd" in page.inner_text(".notes")
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_a_zoos_page(browser, tmp_path):
    for name in ("unet3d.ts.onnx", "lstm.mxnet.onnx", "transformer.ts.onnx"):
        shutil.copy(MODELS / name, tmp_path)
    (tmp_path / "<b>.onnx").touch()
    cli("audit", tmp_path, "-o", tmp_path / "zoo.html")
    with opened(browser, tmp_path / "zoo.html") as page:
        page.click("#table th:has-text('MACs')")
        assert names(page) == ["unet3d.ts.onnx", "transformer.ts.onnx", "lstm.mxnet.onnx", "<b>.onnx"]
        assert (page.locator("#plot circle").count(), "<b>.onnx is empty" in page.inner_text("#findings")) == (3, True)


def test_a_notebook_gets_an_escaped_table():
    html = onnxscan.scan(from_nodes([helper.make_node("Relu", ["x"], ["y"], name="<i>")], [7]))._repr_html_()
    assert ("<table>" in html, "&lt;i&gt;" in html, "<i>" in html, "<script" in html) == (True, True, False, False)
