"""Score default `train` on the DL bug classification data set: its own six labels, 450 threads to learn from.

CSV has the columns Text and Label, and split42 to split46, each with the values train, val or dev, and test.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from predicting import BINARY

SPLITS = [f"split{seed}" for seed in range(42, 47)]


def macro_f1(args: argparse.Namespace, rows: list[dict[str, str]], split: str, scratch: Path) -> float:
    for part in ("train", "dev", "test"):
        with open(scratch / f"{part}.csv", "w", newline="", encoding="utf-8") as file:
            chosen = [row for row in rows if row[split].replace("val", "dev") == part]
            csv.writer(file).writerows([("Text", "Label"), *((row["Text"], row["Label"]) for row in chosen)])
    model = scratch / split
    data: list[str | Path] = ["--data", scratch / "train.csv", "--dev", scratch / "dev.csv"]
    subprocess.run([args.binary, "train", *data, "--out", model], check=True)
    figures = subprocess.check_output([args.binary, "eval", scratch / "test.csv", "--model", model, "--format", "json"])
    return json.loads(figures)["cause"]["macro_f1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    with open(args.csv, newline="", encoding="utf-8") as file, tempfile.TemporaryDirectory() as scratch:
        rows = list(csv.DictReader(file))
        scores = [macro_f1(args, rows, split, Path(scratch)) for split in SPLITS]
    print("macro-F1:", *(f"{score:.3f}" for score in scores), f"mean {statistics.mean(scores):.3f}")


if __name__ == "__main__":
    main()
