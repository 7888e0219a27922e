"""Times every reader: writes an input of each size in each format, and prints `convert`'s time and peak memory.

    python eval/readers.py
    python eval/readers.py --sizes 1 --formats csv mbox

The inputs are made of the model-written starter threads. A size is that of the content, before any compression.
Parquet needs `pyarrow`, zstd `zstandard` and xlsx `xlsxwriter`.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from predicting import BINARY
from reader_inputs import FORMATS


def write(name: str, path: Path, size: int) -> None:
    FORMATS[name][1](path, size)


def measure(binary: Path, path: Path) -> str:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen([binary, "convert", path], stdout=subprocess.PIPE, stderr=errors)
        assert child.stdout
        threads = 0
        while chunk := child.stdout.read(1 << 16):
            threads += chunk.count(b"\n")
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        errors.seek(0)
        said = errors.read().decode()
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    outcome = f"{threads:,}" if status == 0 else "refused" if "limit of" in said else "FAILED"
    if outcome == "FAILED":
        print(said[:500], file=sys.stderr)
    return f"{outcome} | {seconds:.2f} s | {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--sizes", type=float, nargs="+", default=[10, 100], metavar="MB")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS), metavar="FORMAT")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the inputs here, and use those it has")
    options = parser.parse_args()
    print("| format |" + "".join(f" threads in {size:g} MB | time | memory |" for size in options.sizes))
    print("| --- |" + " ---: |" * 3 * len(options.sizes))
    for name in options.formats:
        cells = []
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as scratch:
                path = (options.keep or Path(scratch)) / f"{name}-{size:g}{FORMATS[name][0]}"
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    # Elsewhere, since a child's peak memory starts at that of its parent.
                    writer = multiprocessing.Process(target=write, args=(name, path, int(size * 1e6)))
                    writer.start()
                    writer.join()
                    if writer.exitcode:
                        sys.exit(f"could not write {path}")
                cells.append(measure(options.binary, path))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
