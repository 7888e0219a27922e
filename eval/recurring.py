"""Measure the report's recurring problems: their size, their cover and their purity.

Usage: python eval/recurring.py CORPUS [--binary FILE | --figures report.json]

CORPUS is a folder with train, unlabelled and more as .jsonl.gz. docs/duplicates.md describes the measure.
"""

import argparse
import json
import random
import subprocess
from pathlib import Path

from judging import are_same, share, site_threads
from predicting import BINARY, ROOT

SITE = "github.com/ROCm/ROCm"
JUDGED = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--figures", type=Path, help="the JSON of an earlier report on the same threads")
    args = parser.parse_args()
    threads = site_threads(args.corpus, SITE)
    records, command = "\n".join(map(json.dumps, threads)).encode(), [args.binary, "report", "-", "--format", "json"]
    figures = json.loads(args.figures.read_bytes() if args.figures else subprocess.check_output(command, input=records))
    for cause in figures["causes"]:
        if sizes := [problem["threads"] for problem in cause["problems"]]:
            print(f"{cause['label']}: {sum(sizes)} of {cause['threads']} in {len(sizes)} groups, largest {sizes[:5]}")
    groups = [problem["ids"] for cause in figures["causes"] for problem in cause["problems"]]
    print(f"in all: {sum(map(len, groups))} of {figures['threads']} threads in {len(groups)} groups")
    # The most typical thread would match itself, so it is never drawn.
    sample = random.Random(2).sample([(member, ids[0]) for ids in groups for member in ids[1:]], JUDGED)
    same = are_same(sample, threads, ROOT / "eval" / "recurring-judgements.csv")
    print(f"about the same problem as the group's most typical thread: {share([same[pair] for pair in sample])}")


if __name__ == "__main__":
    main()
