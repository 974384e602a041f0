"""The page of `rur report --html` in a real browser."""

import html
import json
import re
import sys
from pathlib import Path

import pytest

from browser import Browser

SAMPLE = Path(__file__).parents[3] / "tools/report/tests/version-1.json"
WHOLE_SAMPLE = "0.00 ms to 1.10 ms (1.10 ms)"
# How many pixels of the timeline have the full colour of kernels.
KERNEL_PIXELS = """new Uint32Array(document.querySelector('#canvas').getContext('2d')
    .getImageData(0, 0, 1200, 500).data.buffer).filter(pixel => pixel == 0xffb56f1f).length"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(rur, browser, tmp_path):
    """Opens the page of some traces. Afterwards it must have had no error, and fetched nothing."""
    page = tmp_path / "page.html"

    def show(*traces, **size):
        rur("report", *traces, "--html", page)
        browser.open(page, **size)
        return page

    yield show
    assert browser.complaints == []
    assert all(url.startswith(tmp_path.as_uri()) for url in browser.requests)


def view(browser):
    """The start and the end of what is shown, in milliseconds."""
    return tuple(map(float, re.match(r"(\S+) ms to (\S+) ms", browser.text("#view")).groups()))


def write_trace(path, events, **header):
    queue = {"ph": "M", "tid": 1 << 22, "name": "rur_queue", "args": {"queue": 1, "name": "A GPU"}}
    opening = [{"ph": "M", "name": "rur_trace", "args": {"version": 1, **header}}, queue]
    path.write_text(json.dumps([*opening, *events]))
    return path


def kernel(name, start, length):
    return {"ph": "X", "tid": 1 << 22, "cat": "kernel", "name": name, "ts": start, "dur": length}


def test_a_dpnp_programs_findings_lead_to_its_kernels_on_the_timeline(rur, show, browser, tmp_path):
    script = "import dpnp; print((dpnp.arange(100000) * 3).asnumpy()[-1])"
    rur("run", "--trace", tmp_path / "t.json", sys.executable, "-c", script, RUR_CACHE="off")
    assert show(tmp_path / "t.json").stat().st_size < 200_000
    headings = browser.texts("h2")
    assert headings.index("Compiling kernels") < headings.index("Timeline")
    assert headings[-6:] == ["Wall time", "Devices", "Kernels", "Transfers", "Memory", "Calls"]
    whole = browser.text("#view")
    browser.click("li:has(.find) .show")
    assert browser.text("#view") != whole
    browser.click(".findings .find")
    assert browser.text("#name")[:50] == browser.text(".findings .find")[:50]
    assert browser.text("#name").startswith("dpnp::") and browser.text("#matches") == "1 of 1"
    assert "work-items" in browser.text("#facts") and browser.evaluate(KERNEL_PIXELS) > 100


def test_the_mouse_zooms_pans_and_points(show, browser):
    show(SAMPLE)
    assert browser.text("#view") == WHOLE_SAMPLE
    # The labels take the first seventh, so this is the kernel from 0.4 to 0.7 ms.
    on_kernel = browser.point("#canvas", across=0.55)
    browser.mouse("Moved", on_kernel)
    assert browser.text("#name") == "add<int>" and "128 work-items" in browser.text("#facts")
    before = browser.evaluate(KERNEL_PIXELS)
    browser.mouse("Wheel", on_kernel, deltaX=0, deltaY=-100, modifiers=2)
    start, end = view(browser)
    assert 0 < start < 0.4 and 0.7 < end < 1.1 and browser.evaluate(KERNEL_PIXELS) > 1.3 * before
    browser.drag(on_kernel, browser.point("#canvas", across=0.45))
    later = view(browser)
    assert later[0] > start + 0.05 and later[1] - later[0] == pytest.approx(end - start, abs=0.01)
    browser.click("#all")
    browser.drag(browser.point("#axis", across=0.5), browser.point("#axis", across=0.75))
    assert view(browser) == pytest.approx((0.46, 0.78), abs=0.02)


def test_the_keyboard_alone_finds_chooses_zooms_and_pans(show, browser):
    show(SAMPLE)
    browser.press("/", *"ADD")
    assert browser.text("#matches") == "2 found"
    browser.press("Enter", "Enter")
    assert browser.text("#matches") == "2 of 2" and "from 0.60 ms" in browser.text("#facts")
    browser.press("Escape", "n", "Enter")
    assert browser.text("#matches") == "1 of 2" and view(browser) == (0.25, 0.85)
    browser.press("ArrowRight")
    assert view(browser) == (0.37, 0.97)
    browser.press("+")
    assert view(browser) == (0.385, 0.685)
    browser.press("-", "-", "-", "-", "ArrowLeft")
    assert browser.text("#view") == WHOLE_SAMPLE
    browser.press(",")
    assert browser.text("#name") == "copy host to device"
    browser.press(".", "ArrowDown", "ArrowDown")
    assert browser.text("#name") == "urQueueFinish"
    browser.press("/", *"no such kernel", "Enter")
    assert browser.text("#matches") == "0 found" and browser.evaluate(KERNEL_PIXELS) == 0
    browser.press(*["Tab"] * 6)
    assert browser.evaluate("document.activeElement.id") == "canvas"


def test_a_long_trace_makes_a_small_page_on_which_its_rarest_kernel_is_found(
    show, browser, tmp_path
):
    events = [kernel(f"usual{index % 3}", index * 10, 5) for index in range(150_000)]
    events[77_777] = kernel("needle", 777_770, 1)
    assert show(write_trace(tmp_path / "t.json", events)).stat().st_size < 1_500_000
    browser.press("/", *"needle", "Enter")
    assert browser.text("#name") == "needle" and "1.00 µs, from 0.7777700 s" in browser.text(
        "#facts"
    )
    browser.press("Escape", ".")
    assert browser.text("#name").startswith("Mostly usual")


def test_ranks_share_one_timeline_under_the_one_that_they_wait_for(show, browser, tmp_path):
    def rank(number):
        steps = [kernel("step", 20_000 * it, 19_900 if number == 17 else 5000) for it in range(20)]
        return write_trace(tmp_path / f"{number}.json", steps, rank=number, ranks=24)

    show(*map(rank, range(24)))
    assert browser.text(".findings h2") == "The other processes wait for rank 17"
    browser.press("/", "Escape", *["ArrowDown"] * 24)
    assert browser.text("#facts").endswith("rank 23")
    assert browser.evaluate("document.querySelector('#window').scrollTop") > 0
    assert browser.evaluate(KERNEL_PIXELS) > 1000


def test_names_with_markup_stay_text(show, browser, tmp_path):
    name = "</title></table>\"'><img src=x onerror=alert(1)></script><script>alert(2)&lt;<!--`"
    trace = SAMPLE.read_bytes().replace(b'"local"', b'"at":"add<int>","local"')
    for old in [b"add<int>", b"sample", b"A GPU", b"urQueueFinish"]:
        trace = trace.replace(old, json.dumps(name + "\x1b").encode()[1:-1] + b"\xff")
    # A long pause before the second kernel makes a finding that names it.
    trace = trace.replace(b'"ts":400.000', b'"ts":400000.000')
    (tmp_path / "t.json").write_bytes(trace)
    show(tmp_path / "t.json")
    shown = name + "\\u{1b}\ufffd"
    assert browser.texts("img") == [] and len(browser.texts("script")) == 2
    assert browser.text("title").startswith(shown) and browser.texts("h2")[-1] == "Calls"
    titles = browser.evaluate("[...document.querySelectorAll('.find')].map(it => it.title)")
    assert titles.count(shown) == browser.texts(".find").count(shown) == 3
    assert browser.text(".findings i") == shown
    browser.click(".findings .find")
    browser.press("N")
    assert browser.text("#name") == shown and browser.text("#facts").endswith(shown)


@pytest.mark.parametrize("width", [400, 1200])
def test_nothing_is_wider_than_the_window(show, browser, tmp_path, width):
    events = [kernel("long" * 1000, 50_000 * index, 1000) for index in range(3)]
    show(write_trace(tmp_path / "t.json", events), width=width)
    assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_the_timeline_works_in_a_sandboxed_frame_as_in_a_notebook(show, browser, tmp_path):
    # The frame is closed to its parent, so a further script reports from inside.
    probe = "<script>parent.postMessage(document.querySelector('#view').value, '*')</script>"
    page = html.escape(show(SAMPLE).read_text() + probe)
    (tmp_path / "notebook.html").write_text(
        "<script>told = new Promise(done => onmessage = it => done(it.data))</script>"
        f'<meta charset=utf-8><iframe sandbox="allow-scripts" srcdoc="{page}"></iframe>'
    )
    browser.open(tmp_path / "notebook.html")
    assert browser.evaluate("told") == WHOLE_SAMPLE
