"""Measure how often a listed look-alike is about the same problem, beside TF-IDF.

Usage: python eval/similar.py CORPUS [--binary FILE]

CORPUS is a folder with train.jsonl.gz, unlabelled.jsonl.gz and dev.jsonl.gz. Needs scikit-learn. Pairs that
eval/similar-judgements.csv lacks are printed for reading, without the method that listed them. docs/predict.md
describes the measure.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
from predicting import BINARY, ROOT, Record, predict, read_records
from sklearn.feature_extraction.text import TfidfVectorizer

# Thresholds are chosen on the dev threads from this place on, and measured on those before it.
TUNING_START = 400
QUESTIONS = 50
MOST_LISTED = 3
JUDGEMENTS = ROOT / "eval" / "similar-judgements.csv"

Lists = list[list[str]]


def solved_threads(corpus: Path) -> list[Record]:
    extra = {entry["id"]: entry["labels"] for entry in read_records(ROOT / "train" / "extra-labels.jsonl.gz")}

    def is_solved(thread: Record) -> bool:
        labels = thread.get("labels") or extra.get(thread["id"], {})
        return bool(thread["accepted_post"]) or labels.get("status") == "resolved"

    threads = read_records(corpus / "train.jsonl.gz") + read_records(corpus / "unlabelled.jsonl.gz")
    return [thread for thread in threads if thread["url"] and is_solved(thread)]


def opening(thread: Record) -> str:
    return next((post["text"] for post in thread["posts"] if post["text"].strip()), "")


def tfidf_lists(solved: list[Record], questions: list[Record], share: float) -> Lists:
    """Its threshold makes it list something for `share` of the tuning questions."""
    vectorizer = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2)
    vectors = vectorizer.fit_transform(f"{thread['title']}\n{opening(thread)}" for thread in solved)
    queries = vectorizer.transform(f"{thread['title']}\n{opening(thread)}" for thread in questions)
    scores = (queries @ vectors.T).toarray()
    threshold = np.quantile(scores[TUNING_START:].max(axis=1), 1 - share)
    return [[solved[i]["id"] for i in np.argsort(-row)[:MOST_LISTED] if row[i] >= threshold] for row in scores]


def show(thread: Record) -> str:
    errors = [line.strip() for line in opening(thread).splitlines() if "rror:" in line]
    parts = [thread["title"], opening(thread)[:260], *(error[:160] for error in errors[-1:])]
    return thread["id"] + " " + " | ".join(" ".join(part.split()) for part in parts)


def report(method: str, verdicts: Lists) -> None:
    lists = [listed for listed in verdicts if listed]
    pairs = [verdict for listed in lists for verdict in listed]
    print(f"{method}: lists {len(pairs)} threads for {len(lists)} questions")
    print(f"  listed threads: {pairs.count('same')} same problem, {pairs.count('related')} related")
    print(f"  questions whose first thread is the same problem: {sum(listed[0] == 'same' for listed in lists)}")
    print(f"  questions with any thread on the same problem: {sum('same' in listed for listed in lists)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    dev = read_records(args.corpus / "dev.jsonl.gz")
    questions = [{**thread, "posts": thread["posts"][:1], "accepted_post": None} for thread in dev]
    solved = solved_threads(args.corpus)
    ours = [[other["id"] for other in prediction["similar"]] for prediction in predict(args.binary, questions)]
    share = float(np.mean([bool(listed) for listed in ours[TUNING_START:]]))
    methods = {"threadcause": ours, "TF-IDF": tfidf_lists(solved, questions, share)}
    chosen = [place for place in range(TUNING_START) if any(lists[place] for lists in methods.values())][:QUESTIONS]
    print(f"threadcause lists something for {sum(map(bool, ours))} of {len(ours)} questions")
    print(f"{len(chosen)} of the first {chosen[-1] + 1} questions get a list from either method")

    with JUDGEMENTS.open(newline="") as file:
        judged = {(row["question"], row["listed"]): row["verdict"] for row in csv.DictReader(file)}
    by_id = {thread["id"]: thread for thread in solved}
    unjudged = 0
    for place in chosen:
        listed = sorted({other for lists in methods.values() for other in lists[place]})
        if missing := [other for other in listed if (dev[place]["id"], other) not in judged]:
            print(show(questions[place]), *(show(by_id[other]) for other in missing), sep="\n    ")
            unjudged += len(missing)
    if unjudged:
        sys.exit(f"add these {unjudged} pairs to {JUDGEMENTS}, each as same, related or different")
    for method, lists in methods.items():
        report(method, [[judged[dev[place]["id"], other] for other in lists[place]] for place in chosen])


if __name__ == "__main__":
    main()
