"""The page that `threadcause report` writes, used as a researcher would use it."""

import csv
import json
import subprocess
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b>"
FORMULA = '=HYPERLINK("https://forum.example", "a, b")'
SHAPES = "RuntimeError: mat1 and mat2 shapes cannot be multiplied"
ROWS = "#table tbody tr"


def thread(number: int, title: str, *posts: str, **fields: Any) -> dict[str, Any]:
    return {
        "id": f"t{number}",
        "url": f"https://forum.example/t/{number}",
        "title": title,
        "posts": [
            {"author": f"user{place}", "created_at": f"2024-05-{1 + number % 3:02}T0{2 * place}:00:00Z", "text": text}
            for place, text in enumerate(posts)
        ],
        **fields,
    }


def forum() -> list[dict[str, Any]]:
    shapes = [
        thread(n, f"Linear layer {n} has the wrong size", f"{SHAPES} ({n}x400 and 256x10)", "Use 400.", accepted_post=2)
        for n in range(30)
    ]
    return [
        *shapes,
        thread(30, "Linear layer has the wrong size again", f"{SHAPES} (8x9 and 7x6)"),
        thread(31, "Out of memory on a small card", "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"),
        thread(32, MARKUP, f"ValueError: {MARKUP}", MARKUP, accepted_post=2, site=MARKUP, url="javascript:alert(1)"),
        thread(33, FORMULA, "How do I sum a column?", "@helper1 said: add them\nup, naïvely", accepted_post=2),
    ]


def open_report(page: Page, binary: Path, folder: Path, threads: list[dict[str, Any]], *options: str | Path) -> Any:
    """Opens the report on `threads`, and gives its figures."""
    out = folder / "report.html"
    records = "".join(json.dumps(record) + "\n" for record in threads).encode()
    command = [binary, "report", "-", "--out", out, "--format", "json", *options]
    printed = subprocess.run(command, input=records, stdout=subprocess.PIPE, check=True).stdout
    page.goto(out.as_uri())
    return json.loads(printed)


def saved_csv(page: Page) -> list[dict[str, str]]:
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_search_filter_and_save(page: Page, binary: Path, tmp_path: Path) -> None:
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    figures = open_report(page, binary, tmp_path, forum())
    count = page.locator("#count")
    expect(count).to_have_text("34 threads")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(ROWS)).to_have_count(9)

    page.get_by_label("Search").fill('CARD "out of memory"')
    expect(page.locator(ROWS)).to_contain_text(["Out of memory on a small card"])
    expect(count).to_have_text("1 of 34 threads")

    cause = figures["causes"][0]
    page.locator("#causes").get_by_role("button", name=cause["label"]).click()
    expect(count).to_have_text(f"{cause['threads']} of 34 threads")
    assert [row["cause"] for row in saved_csv(page)] == [cause["label"]] * cause["threads"]

    page.locator("#errors").get_by_text("mat1 and mat2").click()
    expect(count).to_have_text("31 of 34 threads")
    page.get_by_label("Kind of thread").select_option("alike")
    expect(page.locator(ROWS)).to_contain_text(["wrong size again"])
    expect(page.locator(ROWS).get_by_text("Solved look-alike")).to_contain_text("shape_mismatch")
    expect(page.locator(ROWS).get_by_text("Solved elsewhere")).to_contain_text("shape_mismatch: ")
    page.locator(".chip").click()
    expect(page.locator(".chip")).to_have_count(0)

    page.locator("#timeline .column").first.click()
    expect(count).to_have_text("12 of 34 threads")
    page.locator("#time-to-fix").get_by_text("an hour to 6 hours").click()
    expect(count).to_have_text("32 of 34 threads")

    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("button", name="confidence").click()
    saved = saved_csv(page)
    confidences = [float(row["cause_confidence"]) for row in saved]
    assert len(saved) == 34 and confidences == sorted(confidences)
    unsure = sum(row[f"{task}_confident"] == "false" for row in saved[:25] for task in ("cause", "status"))
    expect(page.locator("#table .unsure")).to_have_count(unsure)
    assert [url for url in requests if not url.startswith("blob:")] == [page.url.partition("#")[0]]


def test_thread_text_stays_text(page: Page, binary: Path, tmp_path: Path) -> None:
    open_report(page, binary, tmp_path, forum()[-2:], "--title", MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#table .title")).to_have_text([MARKUP, FORMULA])
    expect(page.locator("#table pre").first).to_have_text(MARKUP)
    expect(page.locator("#table code")).to_contain_text("<img src=x")
    expect(page.locator("img, b")).to_have_count(0)
    assert page.title() == MARKUP
    assert page.locator("a").evaluate_all("links => links.map(link => link.href)") == ["https://forum.example/t/33"]

    markup, formula = saved_csv(page)
    assert (markup["title"], markup["url"]) == (MARKUP, "")
    assert (formula["title"], formula["fix_excerpt"]) == (f"'{FORMULA}", "'@helper1 said: add them\nup, naïvely")


def test_own_labels_without_status_or_dates(page: Page, binary: Path, tmp_path: Path) -> None:
    labels = ["constructor", "<b>billing</b>"]
    threads = [{"posts": [{"text": f"ticket {n} is odd"}], "labels": {"cause": labels[n % 2]}} for n in range(20)]
    data, model = tmp_path / "tickets.json", tmp_path / "model"
    data.write_text(json.dumps(threads))
    subprocess.run([binary, "train", "--data", data, "--init", "scratch", "--epochs", "1", "--out", model], check=True)
    figures = open_report(page, binary, tmp_path, threads, "--model", model)

    expect(page.locator("h2")).to_have_text(["Causes", "Recurring problems", "Most frequent error messages", "Threads"])
    expect(page.locator("#causes td.label button")).to_have_text([cause["label"] for cause in figures["causes"]])
    expect(page.get_by_label("Status")).to_be_hidden()
    assert {(row["status"], row["resolved"], row["date"]) for row in saved_csv(page)} == {("", "", "")}


def test_a_recurring_problem_shows_its_fix_and_lists_its_threads(page: Page, binary: Path, tmp_path: Path) -> None:
    [problem] = open_report(page, binary, tmp_path, forum())["causes"][0]["problems"]
    card = page.locator("#recurring")
    card.get_by_text("Best fix").click()
    expect(card.locator("pre")).to_have_text("Use 400.")
    expect(page.locator("#count")).to_have_text("34 threads")
    card.get_by_role("button", name=problem["name"]).click()
    page.reload()
    expect(page.locator("#count")).to_have_text("31 of 34 threads")
    expect(page.locator("#chips")).to_contain_text(problem["name"])
