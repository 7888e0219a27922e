"""The report's search, sorting, filters and backlog, and the page in a narrow window."""

import json
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect
from test_report import ROWS, forum, open_report, saved_csv, thread

STARTER = Path(__file__).resolve().parents[2] / "eval" / "starter"
PASTED = [
    "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 98.00 MiB. GPU 3 has 11.20 GiB in all",
    "FileNotFoundError: [Errno 2] No such file or directory: '/srv/jana/run7/last.pt'",
    'kernels/scan.cu(41): error: identifier "warp_sum" is undefined',
    "RuntimeError: Given groups=1, weight of size [64, 3, 7, 7], expected input[8, 1, 28, 28] to have 3 channels",
    "2024-05-01 12:00:07,113 ERROR: lost 10.0.0.2:29500 at 0x7f3a00c01200",
    "/usr/src/drv/5.1-22/build/pool.c:86:18: error: assignment of member 'size' in read-only object",
    "W0501 17 dso.cc:64] Could not load dynamic library 'libnvinfer.so.7'",
]


def starter() -> list[dict[str, Any]]:
    return [json.loads(line) for path in sorted(STARTER.glob("*.jsonl")) for line in path.read_text().splitlines()]


def tracker() -> list[dict[str, Any]]:
    def issue(number: int, title: str, *replies: tuple[str, str], **fields: Any) -> dict[str, Any]:
        posts = [("ann", title), *replies]
        dated = [{"author": who, "created_at": f"2025-03-{number:02}T09:00:00Z", "text": text} for who, text in posts]
        return {"id": f"i{number}", "title": title, "state": "open", "posts": dated, **fields}

    solved = [("max", "Please update the firmware to the March release."), ("ann", "That fixed it, thanks!")]
    return [
        issue(11, "The loss is NaN after ten steps", tags=["training"]),
        issue(1, "pip cannot find a wheel for Python 3.13", tags=["install", "bug"]),
        issue(2, "The GPU hangs when I train", *solved, tags=["bug"]),
        issue(3, "The driver does not load", ("max", "Can you attach dmesg and your driver version?")),
        issue(21, "The fan is loud under load", *solved, state="closed"),
    ]


def test_a_pasted_error_line_finds_its_thread(page: Page, binary: Path, tmp_path: Path) -> None:
    threads = [thread(n, f"Problem {n}", f"It stops here:\n```\n{line}\n```") for n, line in enumerate(PASTED)]
    in_reply = thread(9, "Problem 9", "It stops.", "Mine says:\n```\nKeyError: 'lr' is not in group 2\n```")
    open_report(page, binary, tmp_path, [*threads, in_reply])
    others = [
        (0, "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB on another day"),
        (3, "expected input[8, 1, 28, 28] to have 3 channels"),
        (9, "KeyError: 'lr' is not in group 2"),
        (2, "problem 2 undefined"),
    ]
    for number, query in [*enumerate(PASTED), *others]:
        page.get_by_label("Search").fill(query)
        expect(page.locator("#table .title")).to_have_text([f"Problem {number}"])
    page.get_by_label("Search").fill("1234 5678")
    expect(page.locator("#count")).to_have_text("0 of 8 threads")
    assert "jana" not in page.content()


def test_filters_and_orders_survive_a_reload(page: Page, binary: Path, tmp_path: Path) -> None:
    figures = open_report(page, binary, tmp_path, forum())
    names = page.locator("#causes td.label")
    by_name = sorted((cause["label"] for cause in figures["causes"]), reverse=True)
    page.locator("#causes th").get_by_role("button", name="cause").click()
    page.keyboard.press("Enter")
    page.locator("#errors").get_by_text("mat1 and mat2").click()
    page.get_by_label("Kind of thread").select_option("resolved")
    page.get_by_label("Search").fill('"layer 2"')
    page.locator("#table").get_by_role("button", name="asked").click()
    shown = page.locator(ROWS).all_text_contents()
    assert len(shown) == 11

    for _ in range(2):
        expect(names).to_have_text(by_name)
        expect(page.locator(ROWS)).to_have_text(shown)
        expect(page.get_by_label("Search")).to_have_value('"layer 2"')
        expect(page.locator(".chip")).to_contain_text("mat1 and mat2")
        page.reload()

    page.goto(page.url.partition("#")[0] + "#view=constructor&order=toString&gpu=threads&period=x&wait=y&cause=gone")
    expect(page.locator("#count")).to_have_text("0 of 34 threads")
    page.get_by_role("button", name="Clear filters").click()
    expect(page.locator("#count")).to_have_text("34 threads")


def test_the_resolved_card_counts_what_its_share_does(page: Page, binary: Path, tmp_path: Path) -> None:
    confirmed = thread(40, "Memory grows", "Memory grows in validation.", "Use no_grad.", "That fixed it, thanks!")
    confirmed["posts"][2]["author"] = "user0"
    figures = open_report(page, binary, tmp_path, [*forum(), confirmed])
    by_text = next(status["threads"] for status in figures["statuses"] if status["label"] == "resolved")
    card = page.locator(".figures .card").filter(has_text="Resolved94%")
    expect(card).to_contain_text(f"33 of 35 threads: {by_text} by their text and {33 - by_text} more by an accepted")


def test_the_gpu_filter_applies_to_the_figures_and_the_table(page: Page, binary: Path, tmp_path: Path) -> None:
    side = open_report(page, binary, tmp_path, starter())["gpu"]["with"]
    page.get_by_label("GPU").select_option("with")
    page.reload()
    expect(page.locator(".figures strong").first).to_have_text(str(side["threads"]))
    expect(page.locator("#causes td.label")).to_have_text([cause["label"] for cause in side["causes"]])
    page.locator("#causes td.label").first.click()
    expect(page.locator("#count")).to_have_text(
        f"{side['causes'][0]['threads']} of {side['threads']} threads with a GPU"
    )
    assert {row["gpu"] for row in saved_csv(page)} == {"true"}


def test_the_page_says_what_corrected_it_and_what_it_could_not_read(page: Page, binary: Path, tmp_path: Path) -> None:
    threads = starter()
    threads[0]["warnings"] = ["<b>post 2</b> is missing"]
    open_report(page, binary, tmp_path, threads, "--calibrate-with", STARTER)
    expect(page.locator("#calibration")).to_contain_text("from 95 labelled threads")
    expect(page.locator("#causes tbody tr").first).to_contain_text("5%2–12%")
    expect(page.locator("#reading li").filter(has_text="missing")).to_contain_text(": <b>post 2</b> is missing")


def test_a_tracker_opens_with_its_backlog(page: Page, binary: Path, tmp_path: Path) -> None:
    open_report(page, binary, tmp_path, tracker())
    expect(page.locator("h2").first).to_have_text("Backlog")
    expect(page.locator("#backlog")).to_contain_text("4 open and 1 closed. Waits count to 21 Mar 2025")
    expect(page.locator("#solved_open li")).to_contain_text(["The GPU hangs"])
    expect(page.locator("#waiting_on_maintainer li")).to_contain_text(["20 days, since 1 Mar", "10 days"])
    expect(page.locator("#unmarked")).to_have_count(0)

    page.locator("#waiting_on_maintainer").get_by_role("button").click()
    saved = [(row["id"], row["days_waiting"], row["tags"]) for row in saved_csv(page)]
    assert saved == [("i1", "20", "install, bug"), ("i11", "10", "training")]
    for name, value, ids in [
        ("Tag", "bug", ["i1", "i2"]),
        ("State", "closed", ["i21"]),
        ("Waiting on", "asker", ["i3"]),
    ]:
        page.get_by_role("button", name="Clear filters").click()
        page.get_by_label(name).select_option(value)
        assert [row["id"] for row in saved_csv(page)] == ids


def test_nothing_is_out_of_sight_in_a_narrow_window(page: Page, binary: Path, tmp_path: Path) -> None:
    open_report(page, binary, tmp_path, forum() + tracker())
    for width in [360, 600, 830, 1010]:
        page.set_viewport_size({"width": width, "height": 700})
        hidden = page.locator("html, .scrolls").evaluate_all("boxes => boxes.map(b => b.scrollWidth - b.clientWidth)")
        assert not any(hidden), (width, hidden)
        for table, heading in [
            ("#causes", "share"),
            ("#causes", "resolved"),
            ("#errors", "resolved"),
            ("#table", "status"),
        ]:
            expect(page.locator(f"{table} th").get_by_role("button", name=heading)).to_be_visible()
