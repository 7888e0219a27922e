"""The paste page in a browser, and the /predict route through huggingface_hub's client."""

from pathlib import Path
from typing import Any

import pytest
from conftest import ERROR, MARKUP, Serve
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from playwright.sync_api import Page, Route, expect


def paste(page: Page, text: str, **fields: Any) -> None:
    """Sends the text. `fields` replace those of the server's prediction."""

    def amend(route: Route) -> None:
        route.fulfill(json=[route.fetch().json()[0] | fields])

    if fields:
        page.route("**/v1/threads?thread=*", amend, times=1)
    page.fill("#text", text)
    page.click("#send")
    expect(page.locator("#send")).to_be_enabled()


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


def test_only_a_key_that_was_typed_is_sent_and_it_outlasts_a_reload(page: Page, serve: Serve) -> None:
    sent: list[str | None] = []
    page.on("request", lambda request: sent.append(request.headers.get("authorization")))
    page.goto(serve("--api-key", "sesame"))
    page.fill("#text", ERROR)
    page.click("#send")
    expect(page.locator("#key")).to_be_visible()
    assert set(sent) == {None} and "refused" not in page.inner_text("#key-hint")
    page.fill("#key", "sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#send")).to_be_enabled()
    page.reload()
    paste(page, ERROR)
    assert set(sent) == {None, "Bearer sesame"}


def test_a_bare_link_gets_no_verdict(page: Page, serve: Serve) -> None:
    page.goto(serve())
    link = "https://forum.example/t/topic/1"
    paste(page, f"{ERROR}\nAs in {link}")
    expect(page.locator("#cause-summary")).to_be_visible()
    for text in [f" {link}\n", f"<{link}>", f"{link}\n{link}2", "forum.example/t/topic/1"]:
        paste(page, text)
        expect(page.locator("#message")).to_contain_text("threadcause fetch")
        expect(page.locator("#result")).to_be_hidden()


def test_a_secret_is_masked_and_its_line_is_still_marked(page: Page, serve: Serve) -> None:
    page.goto(serve())
    paste(page, f"My training script stops in the first step.\n{ERROR} (password=plumwhistle)")
    expect(page.locator("mark.cause", has_text="password=[masked]")).to_be_visible()
    assert "plumwhistle" not in page.inner_html("#result")


def test_the_headline_is_no_surer_than_the_status(page: Page, serve: Serve) -> None:
    page.goto(serve())
    for label, confident, accepted, headline in [
        ("resolved", True, None, "Resolved"),
        ("resolved", False, None, "Probably resolved"),
        ("resolved", False, 1, "Resolved because the site marks post 1 as the accepted answer"),
        ("answered", True, 1, "Resolved because the site marks post 1 as the accepted answer"),
        ("answered", True, None, "Not resolved"),
        ("answered", False, None, "Probably not resolved"),
    ]:
        status = {"label": label, "confident": confident, "scores": {"resolved": 0.5, "answered": 0.5}}
        paste(page, "My loss is NaN.", status=status, accepted_post=accepted, log=False, no_error=False)
        expect(page.locator("#headline")).to_have_text(headline)


def test_a_look_alike_shows_its_cause_and_its_note_as_text(page: Page, serve: Serve) -> None:
    page.goto(serve())
    paste(page, ERROR, similar=[{"id": "7", "url": "https://forum.example/t/7", "cause": "plugins", "note": MARKUP}])
    expect(page.locator("#verdicts li", has_text="forum.example/t/7")).to_contain_text(f"plugins: {MARKUP}")


def test_a_log_shows_no_status_or_fix(page: Page, serve: Serve) -> None:
    page.goto(serve())
    paste(page, ERROR, log=True, fix={"post": 1, "confidence": 1, "excerpt": ERROR})
    expect(page.locator("#verdicts h3").first).to_have_text("Error")
    expect(page.locator("#verdicts h3", has_text="Cause")).to_have_count(1)
    expect(page.locator("#verdicts pre")).to_have_count(1)  # The error's, and not a fix's.
    assert page.locator("#headline, #status-summary, #verdicts a[href^='#post-'], .post.fix, #thread .status").count() == 0
    paste(page, "epoch 1 loss 0.3", log=True, no_error=True, cause=None, similar=[], warnings=[])
    expect(page.locator("#verdicts")).to_have_text("No error found in this output.")


def test_duplicates_from_an_archive_are_listed_as_text(page: Page, serve: Serve, threads: Path) -> None:
    page.goto(serve("--duplicates-in", threads))
    paste(page, ERROR)
    listed = page.locator("#verdicts section", has_text="Possible duplicates")
    expect(listed.locator("li").first).to_contain_text(f"{MARKUP} 0.")
    expect(listed.locator("a, img")).to_have_count(0)


def test_the_page_says_who_is_waited_on_and_shows_own_tasks(page: Page, serve: Serve) -> None:
    page.goto(serve())
    area = {"labels": ["driver", MARKUP], "confident": False, "scores": {}}
    paste(page, ERROR, posts=3, waiting_on="maintainer", came_back=True, tasks={"area": area})
    expect(page.locator("#waiting")).to_have_text("A maintainer, since the fault came back")
    expect(page.locator(".task")).to_have_text(f"driver, {MARKUP} Unsure")
