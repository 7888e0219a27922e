"""Measure how far a verdict falls without its evidence lines, and without as much other text, chosen at random.

Usage: python eval/faithfulness.py DEV [--threads N] [--binary FILE] [--model DIR]

DEV is a file of thread records, such as dev.jsonl.gz.
"""

import argparse
import random
import re
from pathlib import Path
from statistics import fmean, stdev

from predicting import BINARY, Record, predict, read_records

LINES_REMOVED = 3
RANDOM_DRAWS = 3

# A post's number (0 for the title), and some of its text.
Line = tuple[int, str]


def all_lines(thread: Record) -> list[Line]:
    texts = [(0, thread["title"]), *((post["number"], post["text"]) for post in thread["posts"])]
    pieces = ((number, piece.strip()) for number, text in texts for piece in re.split(r"[\r\n]|(?<=[.?!]) ", text))
    return list(dict.fromkeys(line for line in pieces if len(line[1].split()) >= 3))


def random_lines(thread: Record, evidence: list[Line], rng: random.Random) -> list[Line]:
    """At least as many lines and characters as `evidence` has, so that evidence cannot win by its length."""
    lines = all_lines(thread)
    rng.shuffle(lines)
    chosen: list[Line] = []
    size = sum(len(text) for _, text in evidence)
    while lines and (len(chosen) < len(evidence) or size > 0):
        chosen.append(lines.pop())
        size -= len(chosen[-1][1])
    return chosen


def without(thread: Record, lines: list[Line]) -> Record:
    def rest(number: int, text: str) -> str:
        for post, line in lines:
            text = text.replace(line, "") if post == number else text
        return text

    # A full stop keeps a thread readable that has lost all its text.
    posts = [{**post, "text": rest(post["number"], post["text"]).strip() or "."} for post in thread["posts"]]
    return {**thread, "title": rest(0, thread["title"]), "posts": posts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dev", type=Path, metavar="DEV")
    parser.add_argument("--threads", type=int, default=100)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--model")
    args = parser.parse_args()
    options = ["--model", args.model] if args.model else []
    rng = random.Random(0)
    dev = read_records(args.dev)
    threads = rng.sample(dev, min(args.threads, len(dev)))
    explained = predict(args.binary, threads, "--explain", *options)
    print("| task | threads with evidence | lines removed | fall in the label's probability (95%) | label changes |")
    print("| --- | --- | --- | --- | --- |")
    for task in ("cause", "status"):
        cases = [
            (thread, prediction[task], [(line["post"], line["text"]) for line in lines[:LINES_REMOVED]])
            for thread, prediction in zip(threads, explained, strict=True)
            if (lines := prediction["evidence"][task])
        ]
        if len(cases) < 2:
            parser.error(f"too few threads have evidence for the {task}; raise --threads")
        for name, draws in (("evidence", 1), ("random", RANDOM_DRAWS)):
            probes = [
                without(thread, lines if name == "evidence" else random_lines(thread, lines, rng))
                for thread, _, lines in cases
                for _ in range(draws)
            ]
            after = (prediction[task] for prediction in predict(args.binary, probes, *options))
            pairs = [(old, [next(after) for _ in range(draws)]) for _, old, _ in cases]
            falls = [old["confidence"] - fmean(new["scores"][old["label"]] for new in news) for old, news in pairs]
            changes = fmean(new["label"] != old["label"] for old, news in pairs for new in news)
            fall = f"{fmean(falls):.3f} ± {1.96 * stdev(falls) / len(falls) ** 0.5:.3f}"
            print(f"| {task} | {len(cases)} of {len(threads)} | {name} | {fall} | {changes:.0%} |")


if __name__ == "__main__":
    main()
