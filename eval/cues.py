"""Score `gpu`, `waiting_on`, and the starts of threads in a table of posts.

Usage: python eval/cues.py CORPUS/dev.jsonl.gz [--binary PATH]
"""

import argparse
import csv
import gzip
import io
import json
import random
import subprocess
from pathlib import Path
from typing import Any

EVAL = Path(__file__).resolve().parent
Record = dict[str, Any]


def run(binary: str, arguments: list[str], given: str) -> list[Record]:
    printed = subprocess.run([binary, *arguments], input=given, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


def share(name: str, hits: list[bool]) -> None:
    print(f"{name}: {sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})")


def score_predictions(binary: str, threads: list[Record]) -> None:
    predictions = run(binary, ["predict", "--format", "jsonl"], "\n".join(map(json.dumps, threads)))
    share("gpu right", [got["gpu"] == thread["labels"]["gpu"] for thread, got in zip(threads, predictions)])
    with (EVAL / "waiting-labels.csv").open(encoding="utf-8") as file:
        waiting = {row["id"]: row["waiting_on"] for row in csv.DictReader(file)}
    pairs = [(waiting[got["id"]], got["waiting_on"]) for got in predictions if got["id"] in waiting]
    share("waiting_on right, where it names a party", [truth == got for truth, got in pairs if got])
    share("labelled as waiting, but taken for resolved", [not got for _, got in pairs])
    came_back = [thread["labels"]["status"] for thread, got in zip(threads, predictions) if got.get("came_back")]
    print(f"came_back: {len(came_back)}, of which {came_back.count('resolved')} are labelled resolved")


def starts_found(binary: str, texts: list[str]) -> set[int]:
    table = io.StringIO()
    csv.writer(table).writerows([("id", "text"), *enumerate(texts)])
    return {int(thread["id"]) for thread in run(binary, ["convert"], table.getvalue())}


def score_starts(binary: str, threads: list[Record]) -> None:
    def laid_out(threads: list[Record]) -> list[tuple[str, bool]]:
        posts = ((post["text"], place == 0) for thread in threads for place, post in enumerate(thread["posts"]))
        return [(text, is_start) for text, is_start in posts if text.strip()]

    posts = laid_out(threads)
    found = starts_found(binary, [text for text, _ in posts])
    starts = {place for place, (_, is_start) in enumerate(posts) if is_start}
    print(f"starts: F1 {2 * len(found & starts) / (len(found) + len(starts)):.3f}; {len(found)} found of {len(starts)}")

    def is_grouped(texts: list[str]) -> bool:
        return len(starts_found(binary, texts)) < len(texts)

    for size in (3, 10, 30):
        parts = [threads[start : start + size] for start in range(0, min(len(threads), 100 * size) - size, size)]
        tables = {
            "posts": [[text for text, _ in laid_out(part)] for part in parts if len(laid_out(part)) >= 2 * size],
            "questions": [[text for text, is_start in laid_out(part) if is_start] for part in parts],
            "titles": [[thread["title"] for thread in part] for part in parts],
        }
        tables["shuffled posts"] = [random.Random(0).sample(texts, len(texts)) for texts in tables["posts"]]
        for kind, texts in tables.items():
            share(f"tables of {size} threads' {kind} that are grouped", list(map(is_grouped, texts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("threads", type=Path)
    parser.add_argument("--binary", default=str(EVAL.parent / "target/release/threadcause"))
    args = parser.parse_args()
    with gzip.open(args.threads, "rt", encoding="utf-8") as lines:
        threads = [json.loads(line) for line in lines]
    score_predictions(args.binary, threads)
    score_starts(args.binary, threads)


if __name__ == "__main__":
    main()
