"""Measure what is lost on a later period that training never saw.

Usage: python eval/later_period.py CORPUS/train.jsonl.gz [--after 2023] [--threads 3000] [--binary PATH]

The built-in model has seen every year, so two models are trained anew from its pretrained encoder, on equally many dated
threads. One has none from the later period. The other draws from all years. Both are scored on the same later threads.
"""

import argparse
import gzip
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Record = dict[str, Any]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FIGURES = ("threads", "cause_accuracy", "cause_macro_f1", "cause_log_loss", "status_macro_f1_complete")


def held_out_figures(args: argparse.Namespace, threads: list[Record], rule: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.jsonl"), Path(folder, "model")
        data.write_text("\n".join(map(json.dumps, threads)), encoding="utf-8")
        flags = ["--init", ENCODER, "--epochs", str(args.epochs), "--hold-out", rule]
        subprocess.run([args.binary, "train", "--data", data, "--out", out, *flags], check=True)
        figures = json.loads((out / "metrics.jsonl").read_text(encoding="utf-8").splitlines()[-1])["held_out"]
    return {name: figures[name] for name in FIGURES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--after", default="2023", help="the last year of the earlier period")
    parser.add_argument("--threads", type=int, default=3000, help="how many each model is given")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--binary", default=str(Path(__file__).resolve().parents[1] / "target/release/threadcause"))
    args = parser.parse_args()
    with gzip.open(args.corpus, "rt", encoding="utf-8") as lines:
        dated = [thread for thread in map(json.loads, lines) if thread["created_at"]]
    random.Random(0).shuffle(dated)
    earlier = [thread for thread in dated if thread["created_at"][:4] <= args.after]
    later = [thread for thread in dated if thread["created_at"][:4] > args.after]
    scored = later[::2]
    for thread in scored:
        thread["scored"] = "yes"
    any_year = [thread for thread in dated if "scored" not in thread]
    print("earlier years alone:", held_out_figures(args, earlier[: args.threads] + scored, f"after={args.after}"))
    print("all years:", held_out_figures(args, any_year[: args.threads] + scored, "scored=yes"))


if __name__ == "__main__":
    main()
