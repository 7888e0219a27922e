"""Check that the report's time grows in step with its input where all threads are alike.

Usage: python eval/report_scale.py [--binary FILE] [--sizes N N]

It uses a tiny model, so that the network hides nothing. It fails if a thread costs twice as much in the larger input.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
from pathlib import Path

from predicting import BINARY, ROOT

MODEL = ROOT / "tests" / "fixtures" / "release-0.1.0" / "model"


def thread(number: int, rng: random.Random) -> str:
    """Half are solved and half are open. They differ in a few words."""
    setup = " ".join(f"option{rng.randrange(50)}" for _ in range(5))
    question = f"My linear layer rejects the pooled features, with {setup}.\nRuntimeError: mat1 and mat2 shapes differ"
    record = {
        "id": str(number),
        "title": "Linear layer has the wrong size",
        "created_at": f"{2000 + number % 25}-01-01",
    }
    solved = {"posts": [{"text": question}, {"text": "Set in_features to 400."}], "accepted_post": 2}
    return json.dumps(record | (solved if number % 2 else {"posts": [{"text": question}], "state": "open"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--sizes", type=int, nargs=2, default=[3_000, 30_000])
    args = parser.parse_args()
    each, rng = [], random.Random(0)
    for size in args.sizes:
        records = "\n".join(thread(number, rng) for number in range(size)).encode()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [args.binary, "report", "-", "--format", "json", "--model", MODEL]
        subprocess.run(command, input=records, stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = sum(after[:2]) - sum(before[:2])
        print(f"{size} threads: {seconds:.1f} s of processor time, {after.ru_maxrss // 1024} MiB", flush=True)
        each.append(seconds / size)
    if each[1] > 2 * each[0]:
        sys.exit(f"a thread costs {each[1] / each[0]:.1f} times as much in the larger input")


if __name__ == "__main__":
    main()
