"""report.html, in headless Chromium."""

import os
import shutil
from contextlib import contextmanager
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from prm_factory.cli import main
from prm_factory.report.formulas import with_formulas
from support import WALLS, fenced, working, write_jsonl

MARKUP = (
    '</div></script><img src=x onerror="document.title=1"> $\\href{https://example.invalid}{x}\\text{<b>&lt;i&gt;}$'
)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def viewing(folder):
    """Playwright keeps an event loop running, so commands must be done by now."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("PRM_TEST_BROWSER") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or faults.append(request.url))
        page.goto((folder / "report.html").as_uri())
        yield page
    assert faults == []


def test_solutions_are_shown_and_filtered(run):
    run.write([{"problem": rf"Is $\frac{{{n}}}{{2}}$ worth $3 or $4?", "answer": 42} for n in range(3)])
    assert run("--n", 4, "--k", 16) == 0
    with viewing(run.out) as page:
        cards = page.locator("article:visible")
        assert cards.count() == page.locator("section:visible mfrac").count() == 12
        assert "worth $3 or $4?" in cards.first.inner_text() and "/16 (0." in cards.first.inner_text()
        page.select_option("select", "wrong_answer")
        assert cards.count() == page.locator("strong:visible", has_text="first error").count() > 0
        assert cards.count() == run.summary["solution_statuses"]["wrong_answer"]
        page.fill("input", "no such words")
        assert cards.count() == 0


def test_a_pair_shows_its_failing_test_and_stderr(run):
    working(WALLS["local"])
    responses = [fenced(f"def add(a, b):\n    return a + {term}") for term in ("b", "b / 0")]
    run.write([{"text": "Add.", "test_list": ["assert add(1, 2) == 3"], "responses": responses}])
    assert run("--k", 0) == 0
    with viewing(run.out) as page:
        page.get_by_role("button", name="Pairs").click()
        shown = page.locator("article:visible").inner_text()
        assert "add(1, 2)" in shown and "Traceback" in shown and "ZeroDivisionError" in shown


def test_text_stays_text(run, tmp_path):
    run.write(
        [{"id": MARKUP, "problem": MARKUP, "answer": 1, "responses": [f"{MARKUP} \\boxed{{{n}}}" for n in (1, 2)]}]
    )
    assert run("--k", 0) == 0
    pair = {
        name: f"{name}{MARKUP}" for name in ("prompt", "chosen", "rejected", "aspect", "annotator", "domain", "kind")
    }
    assert main(["curate", str(write_jsonl(tmp_path / "p.jsonl", [pair])), "--out", str(tmp_path / "curated")]) == 0
    for folder in run.out, tmp_path / "curated":
        with viewing(folder) as page:
            assert page.locator("img, [href], article b:not(.range b)").count() == 0
            assert '<img src=x onerror="document.title=1">' in page.locator("article").first.inner_text()


def test_a_large_unhealthy_run_is_sampled_and_warned_of(run):
    run.write([{"problem": f"{n}?", "answer": 1, "steps": ["<&字" * 1000] * 12} for n in range(300)])
    assert run("--k", 0) == 0
    (run.out / "report.html").unlink()
    assert main(["report", str(run.out)]) == 0 and (run.out / "report.html").stat().st_size < 5 << 20
    with viewing(run.out) as page:
        assert "out of 300" in page.locator(".note").first.inner_text()
        assert "0% of samples pass" in page.get_by_role("alert").first.inner_text()


def test_another_folder_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2 and "does not hold" in capsys.readouterr().err


@given(
    st.lists(
        st.sampled_from(
            ["$", "\\(", "\\)", "\\text{", "\\href{", "\\style{", "}", "{", "<a>", "&", '"', "x^", "\\frac"]
        )
    )
)
def test_any_text_gives_only_mathml(pieces):
    for element in list(fromstring(f"<p>{with_formulas('$' + ''.join(pieces) + '$')}</p>").iter())[1:]:
        assert element.tag.startswith("m") and not {"href", "style"} & element.attrib.keys()
