"""The pages in headless Chromium."""

import os
import re
import shutil
from contextlib import contextmanager

import netron
import pytest
from onnx import helper, load
from playwright.sync_api import expect, sync_playwright

import onnxscan
from tests.support import MODELS, build, cli, from_nodes, one, save
from tests.zoo.broken import CAUSES, dense, zoo_with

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


def test_a_prediction_that_is_a_lower_bound_is_marked_although_all_is_counted(browser, tmp_path):
    path = save(one("ai.onnx.ml.Scaler<offset=[0.5], scale=[2.0]>(x)", ("n", 3)), tmp_path)
    cli(path, "--target", "t4", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        page.click("#metrics button:has-text('Predicted time')")
        assert page.locator("#icicle button").first.get_attribute("title").startswith("model: ≥ ")
    cli("sweep", path, "--dim", "n=1,2", "--target", "t4", "-o", tmp_path / "sweep.html")
    with opened(browser, tmp_path / "sweep.html") as page:
        for name, is_marked in (("flops", False), ("predicted_peak_bytes", True)):
            assert {"≥" in tip for tip in page.locator(f"#{name} circle").all_text_contents()} == {is_marked}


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
        assert page.locator("#plot circle").count() == 3
        assert "<b>.onnx is empty" in page.inner_text("#findings")


def test_what_is_not_counted_is_marked_and_leads_to_its_node(browser, tmp_path):
    model = load(MODELS / "unet3d.ts.onnx")
    next(node for node in model.graph.node if node.name == "/decoder/decoder.2/Relu").domain = "my"
    model.opset_import.add(domain="my", version=1)
    cli(save(model, tmp_path), "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        hatched = [tile.get_attribute("title") for tile in page.locator("#icicle .bound").all()]
        assert hatched == ["model: ≥ 168M", "decoder: ≥ 113M", "decoder.2: not counted", "head: not counted"]
        assert page.locator("#memory .rule.failed").count() == page.locator("#table .uncounted").count() - 1 == 2
        assert page.text_content("#memory .peak text").startswith("Peak: ≥ ")
        page.click("#uncounted button")
        assert names(page) == ["/decoder/decoder.2/Relu"]


def test_the_table_keeps_its_sort_and_focus_and_counts_matches(browser, tmp_path):
    cli(MODELS / "transformer.ts.onnx", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html", viewport={"width": 390, "height": 700}) as page:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        for key in ["Tab"] * 5 + ["Enter"]:
            page.keyboard.press(key)
        assert page.evaluate("document.activeElement.parentNode.ariaSort + document.activeElement.textContent") == (
            "descendingMACs"
        )
        page.evaluate("document.getElementById('scroll').scrollTo(150, 200)")
        name, frame = (page.locator(x).first.bounding_box()["x"] for x in ("#table tbody td", "#scroll"))
        assert name == pytest.approx(frame, abs=1)
        page.keyboard.press("Enter")
        assert page.evaluate("document.getElementById('scroll').scrollTop") == 0
        page.click("#views button:has-text('Nodes')")
        assert page.text_content("#table th[aria-sort=ascending]") == "MACs"
        for query in ("blocks.1.qkv", "/blocks.1/qkv"):
            page.fill("#search", query)
            assert page.text_content("#count").startswith("2 of ")
        assert page.locator("#icicle button[tabindex='0']").count() == 1
        page.press("#icicle button[title^='blocks:']", "Enter")
        assert page.evaluate("document.activeElement.title").startswith("blocks:")


def test_a_zoo_leads_to_its_models_and_groups_its_findings(browser, tmp_path):
    shutil.copy(MODELS / "unet3d.ts.onnx", tmp_path)
    shutil.copy(MODELS / "transformer.ts.onnx", tmp_path)
    for name in ("a.onnx", "b.onnx"):
        save(from_nodes([helper.make_node("Odd", ["x"], ["y"])], [1]), tmp_path, name)
    (tmp_path / "z.onnx").touch()
    cli("audit", tmp_path, "-o", tmp_path / "zoo.html")
    with opened(browser, tmp_path / "zoo.html", viewport={"width": 390, "height": 700}) as page:
        assert page.locator("#findings code").all_text_contents()[:2] == ["scan_failed", "does_not_load"]
        assert page.locator("#findings p").first.bounding_box()["width"] > 300
        page.fill("#find", "cost rule")
        assert page.locator("#findings button").all_text_contents() == ["a.onnx", "b.onnx"]
        page.click("#findings button:has-text('b.onnx')")
        assert "no cost rule for Odd" in page.inner_text("#detail")
        dot = page.locator("#plot circle:has-text('unet3d')")
        label = page.locator("#plot text:has-text('unet3d')").bounding_box()
        assert label["y"] == pytest.approx(dot.bounding_box()["y"], abs=4)
        dot.click()
        assert page.locator("#detail td:first-child").first.text_content() == "decoder.0"
        page.click("#table tr:has-text('transformer') td:nth-child(2)")
        assert "Inputs: input 1x128 int64" in page.inner_text("#detail")


@pytest.mark.parametrize("cause", CAUSES)
def test_every_cause_of_exit_1_is_at_the_top_of_the_audits_page(browser, tmp_path, cause):
    code, arguments = zoo_with(cause, tmp_path)
    assert cli(*arguments, "-o", tmp_path / "zoo.html").exit_code == 1
    with opened(browser, tmp_path / "zoo.html") as page:
        verdict = page.locator("section").first
        assert verdict.locator("h2").inner_text() == "Failed: 1 of 2 models."
        assert f"{code} bad.onnx: " in verdict.inner_text()
        assert ("over budget" in page.inner_text("body").lower()) == (code == "over_budget")
        assert verdict.locator("p").last.bounding_box()["y"] < page.viewport_size["height"]


def test_a_page_shows_a_pass_and_a_cause_that_belongs_to_no_model(browser, tmp_path):
    (tmp_path / "budgets.toml").write_text('[models."resent*"]\nmacs = 1')
    arguments = "audit", save(dense(), tmp_path), "--config", tmp_path / "budgets.toml", "-o", tmp_path / "zoo.html"
    for strict, verdict in (([], "Passed: 1 model."), (["--strict"], "Failed on unused_budget.")):
        cli(*arguments, *strict)
        with opened(browser, tmp_path / "zoo.html") as page:
            assert page.locator("section h2").first.inner_text() == verdict
            assert "No model matches resent*" in page.locator("section").first.inner_text()


@pytest.mark.parametrize("healthy", ["a.onnx", "z.onnx"])
def test_where_dots_overlap_the_worst_model_gives_the_colour_and_the_name(browser, tmp_path, healthy):
    _, arguments = zoo_with("a NaN", tmp_path)
    (tmp_path / "good.onnx").rename(tmp_path / healthy)
    cli(*arguments, "-o", tmp_path / "zoo.html")
    with opened(browser, tmp_path / "zoo.html") as page:
        box = page.locator("#plot circle").first.bounding_box()
        middle = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        assert "failed" in page.evaluate("([x, y]) => document.elementFromPoint(x, y).getAttribute('class')", middle)
        labels = [text for text in page.locator("#plot text").all_text_contents() if "bad" in text or text[0] in "az"]
        assert [label.split()[0] for label in labels] == ["bad"]


def headings(page):
    return page.locator("#table th").all_text_contents()


def column(page, heading):
    return page.locator(f"#table tbody td:nth-child({headings(page).index(heading) + 1})").all_text_contents()


@pytest.mark.parametrize("command", ["audit", "sweep"])
def test_a_prediction_is_named_as_one_with_its_target_type_and_range(browser, tmp_path, command):
    cli(command, MODELS / "unet3d.ts.onnx", "--target", "t4", "--dtype", "float16", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert "for t4, in float16" in page.inner_text("header")
        assert {"Memory", "Time"}.isdisjoint(headings(page))
        assert all("(from " in cell for name in ("Predicted memory", "Predicted time") for cell in column(page, name))


def test_a_sweep_has_a_capacity_a_legend_and_sorts_seconds_after_milliseconds(browser, tmp_path):
    path = save(one("MatMul(x, x)", ("batch", "side", "side")), tmp_path)
    cli(
        "sweep", path, "--dim", "side=256,8192,32768", "--dim", "batch=1,4", "--target", "t4", "-o", tmp_path / "a.html"
    )
    with opened(browser, tmp_path / "a.html") as page:
        assert page.locator("#legend span").all_text_contents() == ["● batch 1", "● batch 4"]
        assert page.text_content("#predicted_peak_bytes .level") == "Capacity: 14.6 GiB"
        (too_large,) = page.locator("#predicted_peak_bytes circle.failed").all_text_contents()
        assert too_large.startswith("side 32768, batch 4") and too_large.endswith("does not fit")
        page.click("#table th:has-text('Predicted time')")
        assert [cell.split()[1] for cell in column(page, "Predicted time")] == ["s"] * 2 + ["ms"] * 4


def test_a_sweep_draws_lower_bounds_hollow(browser, tmp_path):
    path = save(build("(float[n] x) => (float[n] y) { a = Relu(x) y = my.Odd(a) }"), tmp_path)
    cli("sweep", path, "--dim", "n=1,2", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert (page.locator("#flops .hollow").count(), page.locator("#flops .dashed").count()) == (2, 1)


def test_all_tensors_at_the_peak_are_listed_on_request(browser, tmp_path):
    body = " ".join(f"{name} = Neg(x)" for name in "abcdefg") + " y = Concat<axis=0>(a, b, c, d, e, f, g)"
    cli(save(build(f"(float[256] x) => (float[1792] y) {{ {body} }}"), tmp_path), "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        page.click("#alive summary")
        listed = page.locator("#alive td:first-child").all_inner_texts()
        assert set(listed) >= set("abcdefgy")
        assert f"and {len(listed) - 3} more ({len(listed) - 3}.00 KiB)" in page.inner_text("body")


def test_a_phone_shows_whole_names_and_whole_figures(browser, tmp_path):
    cli(MODELS / "transformer.ts.onnx", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html", viewport={"width": 390, "height": 700}) as page:
        page.click("#views button:has-text('Nodes')")
        assert len(set(names(page))) == len(names(page)) and "…" not in "".join(names(page))
        for distance in (70, 150, 5000):
            page.evaluate(f"document.getElementById('scroll').scrollTo({distance}, 0)")
            first, *others = (cell.bounding_box() for cell in page.locator("#table th").all())
            edge = first["x"] + first["width"]
            assert [box for box in others if box["x"] + 2 < edge < box["x"] + box["width"] - 2] == []


def test_search_zoom_and_resizing_on_a_page_with_a_target(browser, tmp_path):
    cli(MODELS / "transformer.ts.onnx", "--target", "t4", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert "one for each module and layer" in page.text_content("#count")
        page.fill("#search", "launch")
        assert set(column(page, "Bound")) == {"launch"}
        page.fill("#search", "…cks.1.qkv")
        assert names(page) == ["blocks.1.qkv"]
        assert "Arithmetic: 8.1TFLOP/s" in page.locator("#roofline text").all_text_contents()
        for title in ("blocks:", "blocks.1:"):
            page.click(f"#icicle button[title^='{title}']")
        page.keyboard.press("Escape")
        expect(page.locator("#trail button")).to_have_text(["model", "blocks"])
        page.evaluate("history.back()")
        expect(page.locator("#trail button")).to_have_text(["model"])
        page.set_viewport_size({"width": 400, "height": 700})
        expect(page.locator("#memory svg")).to_have_attribute("viewBox", re.compile(r"0 0 3\d\d 200"))


def test_a_finding_gets_a_banner_and_a_fallback_a_mark(browser, tmp_path):
    body = "a = Relu(x) b = Hardmax(a) y = Neg(b)"
    cli(
        save(build(f"(float[4,8] x) => (float[4,8] y) {{ {body} }}"), tmp_path),
        "--target",
        "t4",
        "-o",
        tmp_path / "a.html",
    )
    with opened(browser, tmp_path / "a.html") as page:
        assert page.locator(".banner code").all_text_contents() == ["cpu_fallback"]
        assert page.locator("#table .on-cpu td:first-child").all_text_contents() == ["b"]


def test_a_zoo_has_columns_from_check_and_offers_the_models_on_one_spot(browser, tmp_path):
    for name in ("ts", "dynamo"):
        shutil.copy(MODELS / f"unet3d.{name}.onnx", tmp_path)
    for number in range(4):
        save(one(f"my.Odd{number}(x)", (1,)), tmp_path, f"z{number}.onnx")
    cli("audit", tmp_path, "-o", tmp_path / "zoo.html")
    with opened(browser, tmp_path / "zoo.html") as page:
        assert column(page, "Loads from onnxruntime")[:3] == ["1.18", "1.17", "none"], "IR 10, opset 20"
        assert column(page, "Findings")[1:3] == ["", "does_not_load, no_cost_rule, unknown_shape"]
        assert page.locator("#findings code").all_text_contents() == ["does_not_load", "no_cost_rule", "unknown_shape"]
        page.locator("#plot circle").last.click()
        assert page.locator("#detail .link").all_text_contents() == ["unet3d.dynamo.onnx", "unet3d.ts.onnx"]


def test_netron_shows_the_figures_of_a_node(browser, tmp_path):
    model = MODELS / "unet3d.ts.onnx"
    cli(model, "--format", "netron", "-o", tmp_path / "costs.json")
    host, port = address = netron.start(address=("127.0.0.1", 0), browse=False)
    page = browser.new_page()
    try:
        page.route(lambda url: not url.startswith(f"http://{host}:{port}"), lambda route: route.abort())
        page.add_init_script("document.cookie = 'consent=1'")
        page.clock.set_system_time("2020-01-01")  # A release of Netron refuses to start once it is half a year old.
        page.goto(f"http://{host}:{port}")
        page.wait_for_selector("#open-file-button")
        page.set_input_files("#open-file-dialog", model)
        page.wait_for_selector(".node-item-type")
        page.set_input_files("#open-file-dialog", tmp_path / "costs.json")
        page.wait_for_timeout(1000)  # Nothing on the page shows that it has read the file.
        page.locator(".node-item-type:has-text('ConvTranspose')").click()
        expect(page.locator("#sidebar")).to_contain_text(re.compile("33,?554,?432"))
    finally:
        page.close()
        netron.stop(address)


def test_a_notebook_gets_an_escaped_table():
    html = onnxscan.scan(from_nodes([helper.make_node("Relu", ["x"], ["y"], name="<i>")], [7]))._repr_html_()
    assert "<table>" in html
    assert "&lt;i&gt;" in html
    assert "<i>" not in html
    assert "<script" not in html


def long_chain(folder, length=450):
    """Has more rows than the table shows at first, and a wide figure in its last."""
    nodes = [helper.make_node("Relu", [f"t{n}" if n else "x"], [f"t{n + 1}"], name=f"layer{n}") for n in range(length)]
    nodes.append(helper.make_node("MatMul", [f"t{length}", f"t{length}"], ["y"], name="last"))
    return save(from_nodes(nodes, [611, 611]), folder)


def test_printing_gives_every_row_and_column_within_the_paper(browser, tmp_path):
    cli(long_chain(tmp_path), "--target", "t4", "--sparsity", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html", viewport={"width": 700, "height": 900}) as page:
        on_screen = headings(page)
        page.emulate_media(media="print")
        expect(page.locator("#table tbody tr")).to_have_count(451)
        printed = page.locator("#table th:visible, #printed th:visible")
        assert [text for text in printed.all_text_contents() if text != "Name"] == on_screen[1:]
        cells = page.locator("tr:last-child td:visible", has_text=f"{611**3:,}").all()
        assert cells and all(cell.bounding_box()["x"] + cell.bounding_box()["width"] < 700 for cell in cells)
        assert page.evaluate("scroll => scroll.scrollHeight <= scroll.clientHeight", page.query_selector("#scroll"))
        assert page.evaluate("getComputedStyle(document.querySelector('#icicle button')).printColorAdjust") == "exact"


def test_the_cpu_marks_are_the_nodes_that_check_names(browser, tmp_path):
    body = """["/a/Shape"] s = Shape(x) ["/a/Mul"] m = Mul(s, s) ["/a/Cast"] c = Cast<to=1>(m)
        ["/b/NonZero"] n = NonZero(x) ["/b/Cast"] f = Cast<to=1>(n) ["/c/Atan"] t = Atan(f)
        ["/c/Det"] d = Det(x) ["/d/Add"] y = Add(t, d)"""
    path = save(build(f"(float[n,n] x) => (float[] y, float[] c) {{ {body} }}"), tmp_path)
    cli(path, "--target", "t4", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert "Search for CPU" in page.inner_text("body")
        page.fill("#search", "CPU")
        assert names(page) == ["c"]
        page.click("#views button:has-text('Nodes')")
        assert names(page) == page.locator(".on-cpu td:first-child").all_text_contents() == ["/c/Atan", "/c/Det"]
        assert "/c/Det" not in page.text_content("#roofline")


def test_escape_always_zooms_out_also_after_the_trail_and_the_skip_link(browser, tmp_path):
    cli(MODELS / "transformer.ts.onnx", "-o", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        trail = page.locator("#trail button")
        for title in ("blocks:", "blocks.1:"):
            page.click(f"#icicle button[title^='{title}']")
        page.click("#trail button:has-text('blocks') >> nth=0")
        page.keyboard.press("Escape")
        expect(trail).to_have_text(["model"])
        for leave in (lambda: page.keyboard.press("Escape"), lambda: page.evaluate("history.back()")):
            page.click("#icicle button[title^='blocks:']")
            page.press(".skip", "Enter")
            assert page.evaluate("document.activeElement.id") == "search"
            leave()
            expect(trail).to_have_text(["model"])


def test_a_page_puts_first_what_it_was_made_for(browser, tmp_path):
    options = "--target", "t4", "--measure", "--device", "cpu", "--sparsity", "-i", "1x1x8x8x8"
    cli(MODELS / "unet3d.ts.onnx", *options, "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert headings(page)[:4] == ["Name", "Time ms", "Predicted ms", "Bound"]
        assert page.locator("text=limits this model").first.bounding_box()["y"] < page.viewport_size["height"]
        assert page.locator("#roofline .callout").count() == 5
        expect(page.locator("#timing")).to_be_hidden()
        page.click("#metrics button:has-text('Measured time')")
        assert 0 < page.locator("#icicle").bounding_box()["y"] - page.locator("#timing").bounding_box()["y"] < 100
        assert "optimisations off" in page.inner_text("#timing")


def test_an_uncounted_module_has_a_tile_and_its_node_is_found_among_the_modules(browser, tmp_path):
    body = '["/front/MatMul"] a = MatMul(x, w) ["/back/fused_block"] y = my.Odd(a, v)'
    cli(
        save(build(f"(float[8,8] x) => (float[] y) {{ {body} }}", w=(8, 8), v=(16, 8)), tmp_path),
        "-o",
        tmp_path / "a.html",
    )
    with opened(browser, tmp_path / "a.html") as page:
        tile = page.locator("#icicle button[title='back: not counted']")
        assert tile.bounding_box()["width"] > page.locator("#icicle").bounding_box()["width"] / 5
        page.fill("#search", "fused_block")
        assert names(page) == ["back"]


def test_a_resize_before_the_table_exists_does_no_harm(browser, tmp_path):
    cli(MODELS / "unet3d.ts.onnx", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text().replace("</body>", "<script>dispatchEvent(new Event('resize'))</script>")
    (tmp_path / "a.html").write_text(page)
    with opened(browser, tmp_path / "a.html", is_mobile=True) as page:
        assert names(page)[0] == "encoder"


def test_a_zoo_fits_the_screen_and_its_details_have_totals_and_close(browser, tmp_path):
    for number in range(4):
        save(one(f"my.Odd{number}(x)", (1,)), tmp_path, f"z{number}.onnx")
    shutil.copy(MODELS / "unet3d.ts.onnx", tmp_path)
    cli("audit", tmp_path, "--target", "t4", "-o", tmp_path / "zoo.html")
    with opened(browser, tmp_path / "zoo.html") as page:
        assert page.evaluate("scroll => scroll.scrollWidth <= scroll.clientWidth", page.query_selector("#scroll"))
        assert "have not met a real GPU" in page.inner_text("header")
        assert column(page, "Loads from onnxruntime")[0] == "1.17 (unknown for 1.18 to 1.22)"
        for close in (lambda: page.click("#detail .close"), lambda: page.keyboard.press("Escape")):
            page.click("#table tbody button")
            assert "168.56M" in page.inner_text("#detail .totals")
            close()
            expect(page.locator("#detail")).to_be_hidden()
        stops = page.locator("#findings :is(button, summary):visible")
        stops.first.focus()
        for _ in range(stops.count() - 1):
            page.keyboard.press("ArrowDown")
        expect(stops.last).to_be_focused()
        assert page.locator("#findings details:not([open])").count() > 1


def test_a_sweeps_page_names_the_best_sizes_and_pins_every_dimension(browser, tmp_path):
    path = save(one("MatMul(x, x)", ("batch", "side", "side")), tmp_path)
    sizes = "--dim", "side=256,8192,32768", "--dim", "batch=1,4"
    cli("sweep", path, *sizes, "--target", "t4", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html", viewport={"width": 390, "height": 700}) as page:
        assert page.locator(".headline dd").all_inner_texts() == [
            "side 32768, batch 1\nno larger side was tried",
            "side 256, batch 4\nno larger batch was tried",
        ]
        assert page.locator(".failing td.pinned").all_text_contents() == ["32768", "4"]
        assert "A ? is not known" not in page.inner_text("body")
        ticks = page.locator("#flops text[text-anchor=middle]").all_text_contents()
        assert ticks == ["100", "1000", "10000", "100000", "side"]
        ink = page.evaluate("getComputedStyle(document.body).color")
        expect(page.locator("#legend span").first).to_have_css("color", ink)
        pinned = page.locator("#table tbody tr:first-child .pinned").all()
        before = [cell.bounding_box()["x"] for cell in pinned]
        page.evaluate("document.getElementById('scroll').scrollTo(5000, 0)")
        assert [cell.bounding_box()["x"] for cell in pinned] == pytest.approx(before, abs=1)
    cli("sweep", path, "--dim", "batch=1,4", "--target", "t4", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert page.locator(".headline small").all_inner_texts() == ["only the largest that was tried"] * 2


def test_a_sweeps_page_explains_a_question_mark(browser, tmp_path):
    path = save(build("(float[n] x) => (float[n] y) { a = Relu(x) y = my.Odd(a) }"), tmp_path)
    cli("sweep", path, "--dim", "n=1,2", "--target", "t4", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert ("A ? is not known" in page.inner_text("body"), page.locator(".headline dd").count()) == (True, 0)


def test_a_sweep_marks_sizes_at_which_a_kernel_fails_and_says_if_none_fits(browser, tmp_path):
    path = save(one("Concat<axis=0>(x, x)", ("n",)), tmp_path)
    cli("sweep", path, "--dim", f"n={1 << 31},{1 << 40}", "--target", "t4", "-o", tmp_path / "a.html")
    with opened(browser, tmp_path / "a.html") as page:
        assert (page.locator(".failing").count(), page.inner_text(".headline dd")) == (2, "none of these sizes")
