"""What is in sight in the eval, paste and review pages, in narrow windows too."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import ERROR, Serve
from playwright.sync_api import Locator, Page, Route, expect

WIDTHS = [360, 760, 1200]
LONG_POST = "\n".join([*(f"step {step} took 2 s" for step in range(80)), ERROR])


@pytest.fixture(scope="module")
def evaluation(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> str:
    """One label is always right, one always wrong, and one only guessed."""
    folder = tmp_path_factory.mktemp("eval")
    missing = "ModuleNotFoundError: No module named 'torch'"
    shapes = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 16x2)"
    cases = [(missing, "dependency"), (shapes, "system"), (f"It stops.\n{shapes}", "system")]
    records = "".join(json.dumps({"posts": [text], "labels": {"cause": cause}}) + "\n" for text, cause in cases)
    subprocess.run([binary, "eval", "-", "--html", folder / "eval.html"], input=records, text=True, check=True)
    return (folder / "eval.html").as_uri()


@pytest.fixture
def long_thread(tmp_path: Path) -> Path:
    path = tmp_path / "long.jsonl"
    path.write_text(json.dumps({"title": "Training stops", "posts": [LONG_POST, *["Any news?"] * 12]}))
    return path


def is_uncovered(target: Locator) -> bool:
    """Whether its top left corner is in the window, with nothing over it."""
    return bool(
        target.evaluate("""target => {
            const { left, top } = target.getBoundingClientRect();
            return target.contains(document.elementFromPoint(left + 6, top + 6));
        }""")
    )


def scrolls_sideways(page: Page, selector: str) -> bool:
    return bool(page.locator(selector).evaluate_all("all => all.some(box => box.scrollWidth > box.clientWidth)"))


def test_the_worst_label_comes_first_with_its_errors(page: Page, evaluation: str) -> None:
    page.goto(evaluation)
    expect(page.locator(".classes > tbody > tr > [data-name=F1]")).to_have_text(["0.000", "1.000", "-"])
    worst, right, guessed = page.locator(".classes > tbody").all()
    expect(worst.locator("summary")).to_have_text("2 missed, taken for shape_mismatch (2).")
    expect(worst.get_by_text("It stops.")).to_be_visible()
    expect(right.locator("summary")).to_have_count(0)
    expect(guessed.get_by_text("It stops.")).to_be_hidden()
    guessed.get_by_text("2 wrongly given, truly system (2).").click()
    expect(guessed.get_by_text("It stops.")).to_be_visible()


@pytest.mark.parametrize("width", WIDTHS)
def test_every_column_of_an_evaluation_is_in_sight(page: Page, evaluation: str, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(evaluation)
    assert not scrolls_sideways(page, "html, .card:not(:has(.matrix))")


@pytest.mark.parametrize("width", WIDTHS)
def test_a_review_shows_the_thread_and_the_choices_at_once(
    page: Page, serve: Serve, long_thread: Path, width: int
) -> None:
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(serve("--review", long_thread, "--labels-out", long_thread.with_name("reviewed.jsonl")))
    expect(page.locator("#state")).to_contain_text("Thread 1")
    parts = ["#thread h2", "#post-1 pre", "#save", "#statuses", "#causes [aria-checked=true]"]
    assert all(is_uncovered(page.locator(part)) for part in parts)
    assert not scrolls_sideways(page, "html, aside, .card")
    page.click("#fixes button:text-is('7')")
    assert all(is_uncovered(page.locator(part)) for part in ["#post-7 pre", "#save"])


@pytest.mark.parametrize("width", WIDTHS)
def test_a_pasted_thread_has_its_cause_in_sight(page: Page, serve: Serve, long_thread: Path, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(serve())
    page.set_input_files("#file", long_thread)
    expect(page.locator("#cause-summary")).to_be_in_viewport()
    assert not scrolls_sideways(page, "html, .card")


@pytest.mark.parametrize("is_review", [False, True])
@pytest.mark.parametrize("width", [360, 1200])
def test_nothing_moves_when_the_evidence_arrives(
    page: Page, serve: Serve, long_thread: Path, is_review: bool, width: int
) -> None:
    page.set_viewport_size({"width": width, "height": 700})
    held: list[Route] = []
    page.route("**/*explain=true", lambda route: held.append(route))
    with page.expect_request("**/*explain=true"):
        if is_review:
            page.goto(serve("--review", long_thread, "--labels-out", long_thread.with_name("reviewed.jsonl")))
        else:
            page.goto(serve())
            page.set_input_files("#file", long_thread)
    text, mark = page.locator("#post-1 pre"), page.locator("#post-1 mark.cause", has_text="out of memory")
    text.evaluate("text => { text.scrollIntoView(); text.scrollTop = 100; }")
    place = "text => [text.getBoundingClientRect().top, text.scrollTop]"
    before = text.evaluate(place)
    held[0].continue_()
    expect(mark).to_be_attached()
    assert text.evaluate(place) == before and before[1] == 100
    assert not is_uncovered(mark)

    seen = []
    for _ in page.locator("#post-1 mark").all():
        page.click("#post-1 .to-evidence")
        seen.append(is_uncovered(mark))
    assert any(seen)
