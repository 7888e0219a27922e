"""The review page in a browser."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest
from conftest import ERROR, MARKUP, Serve
from playwright.sync_api import Page, expect


@pytest.fixture(autouse=True)
def stopped_clock(page: Page) -> None:
    """The page's time passes only in `press`."""
    page.clock.install(time=0)
    page.clock.pause_at(60)


def start(page: Page, address: str) -> None:
    page.goto(address)
    press(page)


def press(page: Page, *keys: str) -> None:
    """Types at a pace that leaves time to read."""
    for key in ("Shift", *keys):
        page.clock.fast_forward(1000)
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def chosen(page: Page, group: str) -> str:
    return page.locator(f"#{group} [aria-checked=true]").inner_text()


def saved(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line)["labels"] for line in path.read_text().splitlines()]


def test_review_from_the_keyboard(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    start(page, serve("--review", threads, "--labels-out", out))
    expect(page.locator("#thread h2")).to_have_text(MARKUP)
    assert page.locator("main img, main b, #thread a").count() == 0
    guess, status = chosen(page, "causes"), chosen(page, "statuses")
    press(page, "Enter")
    assert saved(out)[0]["cause"] in guess.split() and saved(out)[0]["status"] in status.split()

    press(page, "c", *"seria", "Enter")
    page.click("#statuses button:has-text('unresolved')")
    press(page, "f", "f", "f", "Shift+F", "Enter")
    corrected = {"cause": "serialization", "status": "answered", "fix": 2}
    assert saved(out)[1] == corrected

    press(page, "ArrowLeft")
    expect(page.locator("#state")).to_have_text("Thread 2 of 3. Showing your decision.")
    press(page, "2", "s")
    second, status = chosen(page, "causes").split(), chosen(page, "statuses").split()
    press(page, "Enter")
    assert second[:2] == ["2", saved(out)[1]["cause"]] and saved(out)[1]["status"] == status[0] != "answered"
    press(page, "u")
    assert saved(out)[1:] == [corrected]
    press(page, "u")
    assert len(saved(out)) == 1

    page.reload()
    expect(page.locator("#state")).to_contain_text("Thread 2 of 3")
    press(page, "ArrowRight", "Enter")
    expect(page.locator("#state")).to_contain_text("Thread 2 of 3")
    press(page, "Enter")
    expect(page.locator("#done")).to_contain_text(f"train --data {os.path.relpath(out)} --out")
    assert len(saved(out)) == 3


def test_a_decision_that_was_not_saved_stays_in_view(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    start(page, serve("--review", threads, "--labels-out", out))
    out.unlink()
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("Not saved")
    expect(page.locator("#state")).to_contain_text("Thread 1 of 3")
    expect(page.locator("#count")).to_have_text("0 of 3 reviewed")


def test_review_with_a_key_and_own_labels(
    page: Page, serve: Serve, binary: Path, threads: Path, tmp_path: Path
) -> None:
    table, model, out = tmp_path / "tickets.csv", tmp_path / "model", tmp_path / "reviewed.jsonl"
    table.write_text("text,label\nThe invoice is wrong,<b>billing</b>\nI forgot my password,login\n")
    subprocess.run([binary, "train", "--data", table, "--init", "scratch", "--epochs", "1", "--out", model], check=True)
    page.goto(serve("--review", threads, "--labels-out", out, "--model", model, "--api-key", "sesame"))
    page.fill("#key", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#key-hint")).to_contain_text("refused")
    page.fill("#key", "sesame")
    page.keyboard.press("Enter")
    press(page, "s", "f", "c", *"bill", "Enter", "Enter")
    expect(page.locator("#status-task")).to_be_hidden()
    assert saved(out) == [{"cause": "<b>billing</b>", "status": None, "fix": None}]


def test_a_search_with_no_match_saves_nothing(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    start(page, serve("--review", threads, "--labels-out", out))
    guess = chosen(page, "causes").split()[1]
    press(page, "c", *"billing", "Enter", "Enter")
    expect(page.locator("#no-match")).to_contain_text("No cause matches “billing”")
    page.click("#save")
    expect(page.locator("#message")).to_contain_text("Not saved")
    assert saved(out) == []
    press(page, "Escape", "Enter")
    assert saved(out)[0]["cause"] == guess != "library_bug"


def test_two_tabs_keep_each_others_decisions(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out, other = tmp_path / "reviewed.jsonl", page.context.new_page()
    address = serve("--review", threads, "--labels-out", out)
    start(page, address)
    start(other, address)
    press(page, "c", *"seria", "Enter", "Enter")
    press(other, "c", *"autog", "Enter", "Enter")
    expect(other.locator("#message")).to_contain_text("another tab")
    assert "serialization" in chosen(other, "causes")
    press(other, "u")
    assert [labels["cause"] for labels in saved(out)] == ["serialization"]

    # Having seen the first decision, the other tab may change it. Then it is no longer the first tab's to undo.
    press(page, "Enter")
    press(other, "c", *"autog", "Enter", "Enter")
    expect(other.locator("#state")).to_contain_text("Thread 3 of 3")
    press(page, "u", "u")
    expect(page.locator("#message")).to_contain_text("another tab")
    assert [labels["cause"] for labels in saved(out)] == ["autograd"]


def test_a_guess_is_never_called_a_given_label(page: Page, serve: Serve, tmp_path: Path) -> None:
    cases: dict[str, dict[str, Any]] = {
        "the model's guess": {"gpu": True},
        "the cause that came with it, and the model's guess at the status and the fix post": {"cause": "system"},
        "the fix post that came with it, and the model's guess at the cause and the status": {"fix": 2},
        "the labels that came with it": {"cause": "system", "status": "answered", "fix": 2},
    }
    path, posts = tmp_path / "threads.jsonl", [ERROR, "Same problem here, any news?"]
    path.write_text("".join(json.dumps({"title": t, "posts": posts, "labels": cases[t]}) + "\n" for t in cases))
    start(page, serve("--review", path, "--labels-out", tmp_path / "reviewed.jsonl"))
    for _ in cases:
        title = page.inner_text("#thread h2")
        expect(page.locator("#state")).to_contain_text(f"Showing {title}.")
        assert "fix" not in cases[title] or chosen(page, "fixes") == "2"
        press(page, "ArrowRight")


def test_stepping_through_statuses_keeps_the_fix(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    start(page, serve("--review", threads, "--labels-out", tmp_path / "reviewed.jsonl"))
    corrected = "1" if chosen(page, "fixes") != "1" else "3"
    page.click(f"#fixes button:text-is('{corrected}')")
    for _ in range(6):
        press(page, "s")
        assert chosen(page, "fixes") == ("none" if "unresolved" in chosen(page, "statuses") else corrected)


def test_a_quick_second_enter_accepts_nothing(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    start(page, serve("--review", threads, "--labels-out", out))
    press(page, "Enter")
    expect(page.locator("#state")).to_contain_text("Thread 2 of 3")
    page.clock.fast_forward(300)
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("Not saved")
    assert len(saved(out)) == 1
    press(page, "Enter")
    assert len(saved(out)) == 2


def test_review_with_a_label_set(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out, label_set = tmp_path / "reviewed.jsonl", tmp_path / "areas.json"
    label_set.write_text(
        json.dumps({"memory": "Out of memory", "loss": "The loss is NaN", MARKUP: "A module is missing"})
    )
    start(page, serve("--review", threads, "--labels-out", out, "--label-set", label_set, "--task", "area"))
    expect(page.locator("#cause-name")).to_have_text("area")
    expect(page.locator("#status-task")).to_be_hidden()
    assert page.locator("main img, main b").count() == 0
    guess = chosen(page, "causes")
    press(page, "Enter")
    [accepted] = saved(out)[0]["tasks"]["area"]
    assert accepted in guess

    press(page, "c", *"memo", "Enter", "m", "c", *"loss", "Enter", "Enter")
    assert saved(out)[1]["tasks"] == {"area": ["memory", "loss"]}
    press(page, "ArrowLeft")
    expect(page.locator("#causes [role=checkbox][aria-checked=true]")).to_have_count(2)
    page.click("#causes button:has-text('memory')")
    press(page, "Enter")
    assert saved(out)[1]["tasks"] == {"area": ["loss"]}
    press(page, "u")
    assert saved(out)[1]["tasks"] == {"area": ["memory", "loss"]}

    press(page, "n")
    page.click("#causes button:has-text('none of these')")
    press(page, "Enter")
    assert saved(out)[2]["tasks"] == {"area": []}
    expect(page.locator("#command")).to_contain_text("train --task area --label-set ")
