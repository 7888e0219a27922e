"""What the two scripts of the few-example curve share: the same examples, the same test rows and the same figure.

CSV has the columns Text and Label, and split42 to split46, each with the values train, dev and test.
"""

import argparse
import csv
import random
import statistics
from collections.abc import Callable
from pathlib import Path

Row = dict[str, str]
DEFINITIONS = Path(__file__).resolve().parent / "dl-bugs-labels.csv"


def read_rows(path: Path) -> list[Row]:
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--examples", type=int, nargs="+", default=[0, 8, 32, 75], help="for each class")
    parser.add_argument("--splits", type=int, nargs="+", default=list(range(42, 47)))
    parser.add_argument("--score", choices=["dev", "test"], default="test")
    return parser


def examples(rows: list[Row], split: int, each: int) -> list[Row]:
    """A smaller sample is part of a larger one."""
    train = [row for row in rows if row[f"split{split}"] == "train"]
    random.Random(split).shuffle(train)
    labels = sorted({row["Label"] for row in train})
    return [row for label in labels for row in [row for row in train if row["Label"] == label][:each]]


def print_curve(args: argparse.Namespace, macro_f1: Callable[[list[Row], list[Row]], float]) -> None:
    """`macro_f1` learns from the first rows, and scores the second."""
    rows = read_rows(args.csv)
    for each in args.examples:
        scores = [
            macro_f1(examples(rows, split, each), [row for row in rows if row[f"split{split}"] == args.score])
            for split in args.splits
        ]
        figures = " ".join(f"{score:.3f}" for score in scores)
        print(f"{each} a class: macro-F1 {figures}, mean {statistics.mean(scores):.3f}", flush=True)
