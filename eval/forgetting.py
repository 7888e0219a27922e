"""Show that training on from the built-in model with a few corrected threads does not cost it the rest.

The corrections are threads of DEV that the model gets wrong. The other threads of DEV are scored before and after.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from predicting import BINARY, predict, read_records


def show(binary: Path, name: str, threads: Path, model: list[str | Path]) -> None:
    command: list[str | Path] = [binary, "eval", threads, "--format", "json", *model]
    report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    cause, status = report["cause"], report["status"]
    print(
        f"{name}, {threads.stem} ({report['threads']}): cause accuracy {cause['accuracy']:.3f}, "
        f"macro-F1 {cause['macro_f1']:.3f}, log-loss {cause['log_loss']:.3f}, status macro-F1 {status['macro_f1']:.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path, help="thread records with labels")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--corrections", type=int, default=20)
    args = parser.parse_args()
    dev = read_records(args.dev)
    pairs = zip(dev, predict(args.binary, dev), strict=True)
    wrong = [thread for thread, guess in pairs if thread["labels"]["cause"] not in (guess["cause"]["label"], None)]
    chosen = random.Random(0).sample(wrong, args.corrections)
    with tempfile.TemporaryDirectory() as scratch:
        corrected, rest, model = (Path(scratch, name) for name in ("corrected.json", "rest.json", "model"))
        corrected.write_text(json.dumps(chosen))
        rest.write_text(json.dumps([thread for thread in dev if thread not in chosen]))
        subprocess.run([args.binary, "train", "--data", corrected, "--out", model], check=True)
        for threads in (corrected, rest):
            show(args.binary, "before", threads, [])
            show(args.binary, "after", threads, ["--model", model])


if __name__ == "__main__":
    main()
