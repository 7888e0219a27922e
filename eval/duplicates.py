"""Measure --duplicates-in: how often it lists a known duplicate, what its score means, and how long it takes.

Usage: python eval/duplicates.py CORPUS [--pairs duplicates.csv] [--scores] [--speed] [--binary FILE]

CORPUS is a folder with train, unlabelled, more and dev as .jsonl.gz. docs/duplicates.md describes the measures.
"""

import argparse
import csv
import json
import os
import random
import resource
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from judging import are_same, share, site_threads
from predicting import BINARY, ROOT, Record, predict, read_records

PARTS = ("train", "unlabelled", "more", "dev")
BENCHMARK_SITE = "github.com/microsoft/onnxruntime"
# Nothing was fitted on it.
JUDGED_SITE = "github.com/vllm-project/vllm"
BANDS = (0.0, 0.3, 0.5, 0.7, 1.01)
JUDGED_EACH = 25


def write(path: Path, threads: list[Record]) -> Path:
    path.write_text("".join(json.dumps(thread) + "\n" for thread in threads))
    return path


def lists(binary: Path, threads: list[Record], archive: Path) -> list[list[Record]]:
    """From the title and the question alone, since replies name the duplicate."""
    questions = [{**thread, "posts": thread["posts"][:1], "accepted_post": None} for thread in threads]
    return [prediction["duplicates"] for prediction in predict(binary, questions, "--duplicates-in", str(archive))]


def benchmark(binary: Path, corpus: Path, pairs_file: Path, folder: Path) -> None:
    threads = site_threads(corpus, BENCHMARK_SITE, PARTS)
    archive, by_id = write(folder / "benchmark.jsonl", threads), {thread["id"]: thread for thread in threads}
    with pairs_file.open(newline="") as file:
        pairs = list(csv.DictReader(file))
    for name, change in {"with dates": {}, "without dates": {"created_at": None}}.items():
        found = lists(binary, [by_id[pair["id"]] | change for pair in pairs], archive)
        named = [[other["id"] == pair["duplicate_of"] for other in listed] for pair, listed in zip(pairs, found)]
        likely = [any(hit and other["score"] >= 0.5 for hit, other in zip(*both)) for both in zip(named, found)]
        print(f"{name}, among {len(threads)} threads:")
        print(f"  the named issue is listed: {share([any(hits) for hits in named])}")
        print(f"  it is first: {share([any(hits[:1]) for hits in named])}")
        print(f"  it scores 0.5 or more: {share(likely)}")


def scores(binary: Path, corpus: Path, folder: Path) -> None:
    threads = site_threads(corpus, JUDGED_SITE)
    found = lists(binary, threads, write(folder / "judged.jsonl", threads))
    best = [(listed[0]["score"], thread["id"], listed[0]["id"]) for thread, listed in zip(threads, found) if listed]
    bands = {}
    for low, high in pairwise(BANDS):
        within = [(min(pair), max(pair)) for score, *pair in best if low <= score < high]
        distinct = sorted(set(within))
        bands[low] = len(within), random.Random(1).sample(distinct, min(JUDGED_EACH, len(distinct)))
    sampled = [pair for _, sample in bands.values() for pair in sample]
    same = are_same(sampled, threads, ROOT / "eval" / "duplicate-judgements.csv")
    for low, (count, sample) in bands.items():
        print(f"best score from {low}: {count} of {len(threads)}; same: {share([same[pair] for pair in sample])}")


def speed(binary: Path, corpus: Path, folder: Path) -> None:
    threads = [thread for part in PARTS[:3] for thread in read_records(corpus / f"{part}.jsonl.gz")]
    archive = write(folder / "large.jsonl", threads[:30_000])

    def ask(step: str, thread: Record) -> None:
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        command = [str(binary), "predict", "--duplicates-in", str(archive)]
        subprocess.run(command, input=json.dumps(thread).encode(), stdout=subprocess.DEVNULL, check=True)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{step}: {wall:.2f} s, processor time {sum(after[:2]) - sum(before[:2]):.2f} s")

    ask("first query", threads[-1])
    for thread in threads[-4:-1]:
        ask("a new query", thread)
    ask("a query whose candidates are known", threads[-1])
    write(archive, [threads[-1], *threads[:30_000]])
    ask("after a fresh export with one more thread", threads[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--pairs", type=Path, help="known duplicates, as id,duplicate_of")
    parser.add_argument("--scores", action="store_true", help="what each band of scores is worth")
    parser.add_argument("--speed", action="store_true", help="time queries on 30,000 threads")
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    if not (args.pairs or args.scores or args.speed):
        parser.error("give --pairs, --scores or --speed")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["THREADCAUSE_CACHE"] = folder
        if args.speed:
            speed(args.binary, args.corpus, Path(folder))
        if args.pairs:
            benchmark(args.binary, args.corpus, args.pairs, Path(folder))
        if args.scores:
            scores(args.binary, args.corpus, Path(folder))


if __name__ == "__main__":
    main()
