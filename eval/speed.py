"""Compare threadcause's speed with ONNX Runtime's and PyTorch's in one run, and measure its start-up and memory.

PEER is a script that takes `predict|train THREADS` and prints threads per second. CORPUS is a folder with
train.jsonl.gz, dev.jsonl.gz and test.jsonl.gz. threadcause is timed from start to exit. Needs GNU time.
"""

import argparse
import gzip
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from predicting import BINARY

PARTS = ["predict", "train", "start", "memory", "agreement"]


def records(path: Path) -> list[str]:
    with gzip.open(path, "rt") as file:
        return list(file)


def seconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(args: argparse.Namespace, mode: str, threads: Path, count: int, ours: list[str | Path]) -> None:
    for _ in range(args.rounds):
        peer = subprocess.run([sys.executable, args.peer, mode, threads], check=True, capture_output=True, text=True)
        theirs, rate = float(peer.stdout.split()[-1]), count / seconds([args.binary, *ours])
        print(f"{mode}: {rate:.1f} threads/s against {theirs:.1f}, ratio {rate / theirs:.2f}", flush=True)


def peak_memory(args: argparse.Namespace, lines: list[str], count: int) -> int:
    """In MB, for `count` threads on standard input."""
    command = ["/usr/bin/time", "-f", "%M", args.binary, "predict", "--format", "jsonl"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin
        process.stdin.writelines(itertools.islice(itertools.cycle(lines), count))
        return int(process.communicate()[1].split()[-1]) // 1024


def top_causes(args: argparse.Namespace, level: str) -> list[str]:
    command = [args.binary, "predict", args.corpus / "dev.jsonl.gz", "--format", "json"]
    output = subprocess.check_output(command, env=os.environ | {"THREADCAUSE_CPU": level})
    return [prediction["cause"]["label"] for prediction in json.loads(output)]


def measure(args: argparse.Namespace, scratch: Path) -> None:
    train, test = records(args.corpus / "train.jsonl.gz"), args.corpus / "test.jsonl.gz"
    if "predict" in args.parts:
        compare(args, "predict", test, len(records(test)), ["predict", test, "--format", "jsonl"])
    if "train" in args.parts:
        sample, dev = scratch / "sample.jsonl", scratch / "dev.jsonl"
        drawn = random.Random(0).sample(train, 1600)
        sample.write_text("".join(drawn[:1500]))
        # With --dev given, all 1,500 are trained on.
        dev.write_text("".join(drawn[1500:]))
        flags: list[str | Path] = ["--data", sample, "--dev", dev, "--epochs", "1", "--out", scratch / "model"]
        compare(args, "train", sample, 1500, ["train", *flags, "--overwrite"])
    if "start" in args.parts:
        times = []
        for line in random.Random(0).sample(train, 60):
            (scratch / "one.json").write_text(line)
            times.append(1000 * seconds([args.binary, "predict", scratch / "one.json"]))
        print(f"one thread, start to exit: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms")
    if "memory" in args.parts:
        for count in (1000, args.many):
            print(f"predict on {count} threads: peak {peak_memory(args, train, count)} MB", flush=True)
    if "agreement" in args.parts:
        truth = [json.loads(line)["labels"]["cause"] for line in records(args.corpus / "dev.jsonl.gz")]
        fast, portable = top_causes(args, "best"), top_causes(args, "portable")
        for name, a, b in [("agree", fast, portable), ("fast right", fast, truth), ("portable right", portable, truth)]:
            print(f"top cause on dev, {name}: {sum(x == y for x, y in zip(a, b))} of {len(truth)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=1, help="times to run each comparison")
    parser.add_argument("--many", type=int, default=10_000, help="threads for the second memory figure")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
