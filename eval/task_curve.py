"""The macro-F1 of `train --task` on the DL bug classification data set, by the number of examples a class.

It learns from the examples and the definitions alone, with no dev rows.
"""

import csv
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from few_examples import DEFINITIONS, Row, arguments, print_curve
from predicting import BINARY


def written(rows: list[Row], path: Path) -> Path:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("Text", "Label"), *((row["Text"], row["Label"]) for row in rows)])
    return path


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    confident = []

    def macro_f1(examples: list[Row], scored: list[Row]) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            model, test = Path(scratch, "model"), written(scored, Path(scratch, "test.csv"))
            data = ["--data", str(written(examples, Path(scratch, "train.csv")))] if examples else []
            task = ["--task", "bug", "--label-set", str(DEFINITIONS), *data]
            subprocess.run([args.binary, "train", *task, "--out", model], check=True)
            printed = subprocess.check_output([args.binary, "eval", test, "--model", model, "--format", "json"])
        figures = json.loads(printed)["tasks"]["bug"]
        confident.append(figures["confident"])
        return figures["macro_f1"]

    print_curve(args, macro_f1)
    for place, each in enumerate(args.examples):
        runs = confident[place * len(args.splits) :][: len(args.splits)]
        share = statistics.mean(run["share"] for run in runs)
        right = statistics.mean(run["share"] * (run["accuracy"] or 0) for run in runs)
        print(f"{each} a class: {share:.0%} confident" + (f", {right / share:.0%} of them right" if share else ""))


if __name__ == "__main__":
    main()
