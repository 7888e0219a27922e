"""The pages of `threadcause serve` in a browser, and its /predict route through huggingface_hub's client."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from playwright.sync_api import Page, expect

Serve = Callable[..., str]

ERROR = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"
MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"

expect.set_options(timeout=30_000)


@pytest.fixture
def serve(binary: Path) -> Iterator[Serve]:
    """Starts a server with the given flags, and returns its address."""
    servers: list[subprocess.Popen[str]] = []

    def start(*flags: str | Path) -> str:
        server = subprocess.Popen([binary, "serve", "--port", "0", *flags], stdout=subprocess.PIPE, text=True)
        servers.append(server)
        assert server.stdout
        return server.stdout.readline().split()[-1]

    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.fixture
def threads(tmp_path: Path) -> Path:
    questions = [ERROR, "The loss is NaN after ten steps.", "ModuleNotFoundError: No module named 'torch'"]
    replies = [{"author": MARKUP, "text": "Try the other setting."}, {"author": "asker1", "text": "That fixed it."}]
    records = (
        {"title": MARKUP, "url": f"javascript:go({place})", "posts": [{"author": "asker1", "text": text}, *replies]}
        for place, text in enumerate(questions)
    )
    path = tmp_path / "threads.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def press(page: Page, *keys: str) -> None:
    for key in ("Shift", *keys):
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def chosen(page: Page, group: str) -> str:
    return page.locator(f"#{group} [aria-checked=true]").inner_text()


def saved(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line)["labels"] for line in path.read_text().splitlines()]


def test_huggingface_hub_client(serve: Serve) -> None:
    address = serve("--api-key", "sesame")
    for url in [address, f"{address}/predict"]:
        client = InferenceClient(model=url, token="sesame")
        answer = client.text_classification(ERROR)
        assert len(answer) == 19 and answer[0].label.startswith("memory_")
        assert sum(entry.score for entry in answer) == pytest.approx(1, abs=1e-4)
    assert client.text_classification(ERROR, top_k=2) == answer[:2]
    logits = client.text_classification(ERROR, function_to_apply="none")
    assert logits[0].label == answer[0].label and logits[0].score != answer[0].score
    client = InferenceClient(model=address, token="sesame", provider="hf-inference")
    assert client.health_check() and client.get_endpoint_info()["model_id"] == "threadcause/builtin"
    with pytest.raises(HfHubHTTPError, match="401"):
        InferenceClient(model=address, token="wrong").text_classification(ERROR)


def test_a_pasted_thread_shows_its_cause_and_evidence_as_text(page: Page, serve: Serve) -> None:
    page.goto(serve())
    text = f"My training script stops in the first step.\n{ERROR}\nThe page said {MARKUP}"
    page.fill("#text", text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#cause-summary")).to_contain_text("memory", ignore_case=True)
    expect(page.locator("mark.cause", has_text="out of memory")).to_be_visible()
    assert page.locator(".post pre").text_content() == text
    assert page.locator("main img, main b").count() == 0


def test_files_and_bad_input(page: Page, serve: Serve, threads: Path) -> None:
    page.goto(serve())
    page.fill("#text", "%PDF-1.7")
    page.click("#send")
    expect(page.locator("#message")).to_contain_text("is a PDF")
    page.set_input_files("#file", threads)
    page.select_option("#which", index=1)
    expect(page.locator("#post-1")).to_contain_text("The loss is NaN")
    expect(page.locator("#message")).to_be_hidden()


def test_a_page_from_another_origin_cannot_call(page: Page, serve: Serve) -> None:
    address, other = serve(), serve()
    page.goto(f"{other}/info")
    with page.expect_response(f"{address}/v1/threads") as reply:
        page.evaluate("url => { fetch(url, {method: 'POST', mode: 'no-cors', body: 'text'}) }", f"{address}/v1/threads")
    assert reply.value.status == 403


def test_review_from_the_keyboard(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    page.goto(serve("--review", threads, "--labels-out", out))
    press(page)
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
    expect(page.locator("#done")).to_contain_text("train --data reviewed.jsonl")
    assert len(saved(out)) == 3


def test_a_decision_that_was_not_saved_stays_in_view(page: Page, serve: Serve, threads: Path, tmp_path: Path) -> None:
    out = tmp_path / "reviewed.jsonl"
    page.goto(serve("--review", threads, "--labels-out", out))
    press(page)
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
