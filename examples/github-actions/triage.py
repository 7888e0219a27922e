"""Labels a GitHub issue and names its likely duplicates, with threadcause. triage.yml runs it.

It takes GITHUB_SERVER_URL, GITHUB_API_URL, GITHUB_REPOSITORY and GITHUB_TOKEN from the environment.
An issue's text goes from GitHub straight to threadcause: it is never in a command line or in the log.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ARCHIVE = Path("threadcause-archive/issues.jsonl")
MARK = "<!-- threadcause: duplicates -->"
PER_PAGE = 100

Json = dict[str, Any]


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """An issue that has moved is no longer this repository's, and the token goes nowhere else."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"error: set {name}, as GitHub Actions does")


def issues_link() -> str:
    return f"{setting('GITHUB_SERVER_URL')}/{setting('GITHUB_REPOSITORY')}/issues"


def github(path: str, body: Json | None = None) -> Any:
    """Asks about the repository, or with a body adds to it."""
    request = urllib.request.Request(
        f"{setting('GITHUB_API_URL')}/repos/{setting('GITHUB_REPOSITORY')}/{path}",
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {setting('GITHUB_TOKEN')}", "Content-Type": "application/json"},
    )
    with urllib.request.build_opener(NoRedirects).open(request, timeout=30) as reply:
        return json.load(reply)


def every(path: str) -> Iterator[Json]:
    for page in itertools.count(1):
        items = github(f"{path}?per_page={PER_PAGE}&page={page}")
        yield from items
        if len(items) < PER_PAGE:
            return


def issue_if_here(number: int) -> Json | None:
    """None for an issue that was deleted or transferred."""
    try:
        return dict(github(f"issues/{number}"))
    except urllib.error.HTTPError as error:
        if error.code in (301, 404, 410):
            return None
        raise


def threadcause(options: argparse.Namespace, *arguments: str | Path) -> str:
    environment = os.environ | {
        "GH_HOST": setting("GITHUB_SERVER_URL"),
        "GH_TOKEN": setting("GITHUB_TOKEN"),
        "THREADCAUSE_GITHUB_API": setting("GITHUB_API_URL"),
    }
    command = [options.program, *arguments]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def predict(options: argparse.Namespace) -> Json:
    link = f"{issues_link()}/{options.number}"
    model = ["--model", options.model] if options.model else []
    archive: list[str | Path] = ["--duplicates-in", ARCHIVE] if ARCHIVE.stat().st_size else []
    return dict(json.loads(threadcause(options, "predict", link, "--format", "jsonl", *model, *archive)))


def update_archive(options: argparse.Namespace) -> None:
    """Adds the issues that are newer than those in the archive."""
    records = ARCHIVE.read_bytes().splitlines() if ARCHIVE.exists() else []
    newest = max((json.loads(record)["created_at"] for record in records), default=None)
    link = issues_link() + (f"?{urllib.parse.urlencode({'since': newest})}" if newest else "")
    limits = ["--limit", str(options.archive_size), "--max-wait", "120"]
    threadcause(options, "fetch", link, "--questions-only", "--out", ARCHIVE, *limits)


def sure_labels(options: argparse.Namespace, issue: Json, prediction: Json) -> list[str]:
    """The labels to add. What a person has chosen or taken off stands."""
    present = [label["name"].casefold() for label in issue["labels"]]
    labels = []
    cause = prediction["cause"]
    has_cause = any(label.startswith(options.cause_prefix.casefold()) for label in present)
    if cause and cause["confident"] and cause["label"] != "no_fault" and not prediction.get("no_error"):
        if options.gpu_label and prediction["gpu"]:
            labels.append(options.gpu_label)
        if not has_cause:
            labels.append(options.cause_prefix + cause["label"])
    if own := [label for task in prediction["tasks"].values() if task["confident"] for label in task["labels"]]:
        # GitHub would make anew a label that has since been renamed or deleted.
        known = {label["name"].casefold(): label["name"] for label in every("labels")}
        labels += [known[label.casefold()] for label in own if label.casefold() in known]
    if labels:
        events = every(f"issues/{issue['number']}/events")
        present += [event["label"]["name"].casefold() for event in events if event["event"] == "unlabeled"]
    return [label for label in dict.fromkeys(labels) if label.casefold() not in present]


def as_code(title: str) -> str:
    """Within a code span on one line, GitHub makes no mention, link, reference or markup."""
    words = "".join(letter if letter.isprintable() else " " for letter in title).replace("`", "'").split()
    return f"`{' '.join(words)}`" if words else ""


def duplicates_comment(options: argparse.Namespace, issue: Json, prediction: Json) -> str | None:
    lines = []
    for duplicate in prediction["duplicates"]:
        number = int(duplicate["id"])
        if duplicate["score"] >= options.least_score and number < issue["number"] and (other := issue_if_here(number)):
            # A title that was edited, or had a secret masked, is repeated in neither form.
            title = as_code(other["title"]) if other["title"].strip() == duplicate["title"] else ""
            lines.append(f"#{number} ({other['state']}) {title}".rstrip())
    if not lines or any(MARK in (comment["body"] or "") for comment in every(f"issues/{issue['number']}/comments")):
        return None
    opening = "These earlier issues may be about the same problem. A program found them, and it can be wrong."
    return "\n\n".join([MARK, opening, *lines])


def triage(options: argparse.Namespace) -> None:
    issue = issue_if_here(options.number)
    if issue is None or issue["state"] != "open" or issue["locked"]:
        print(f"Issue {options.number} is closed, locked or gone, and is left alone.")
        return
    update_archive(options)
    prediction = predict(options)
    labels, comment = sure_labels(options, issue, prediction), duplicates_comment(options, issue, prediction)
    print(f"Labels to add: {', '.join(labels) or 'none'}. Comment: {'yes' if comment else 'none'}.")
    if options.dry_run:
        print(comment or "")
        return
    if labels:
        github(f"issues/{options.number}/labels", {"labels": labels})
    if comment:
        github(f"issues/{options.number}/comments", {"body": comment})


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--program", default="threadcause-program/bin/threadcause", help="the threadcause command")
    common.add_argument("--archive-size", type=int, default=5000, help="how many of the latest issues to compare with")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("archive", parents=[common], help="fetch the latest issues").set_defaults(run=update_archive)
    one = commands.add_parser("issue", parents=[common], help="label an issue and name its duplicates")
    one.add_argument("number", type=int)
    one.add_argument("--model", help="a model's folder, in place of the built-in model")
    one.add_argument("--cause-prefix", default="cause: ", help="what a cause's label starts with")
    one.add_argument("--gpu-label", help="a label to go with the cause where a GPU is involved")
    one.add_argument("--least-score", type=float, default=0.5, help="how likely a duplicate must be, up to 1")
    one.add_argument("--dry-run", action="store_true", help="print the labels and the comment, and change nothing")
    one.set_defaults(run=triage)
    options = parser.parse_args()
    try:
        options.run(options)
    except urllib.error.HTTPError as error:
        sys.exit(f"error: {error.url}: HTTP {error.code}; check the job's permissions, or run it again later")
    except subprocess.CalledProcessError:
        sys.exit("error: threadcause failed, as it says above; nothing was changed")
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
