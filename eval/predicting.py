"""What the scripts that measure `predict` share."""

import gzip
import json
import subprocess
from pathlib import Path
from typing import Any

Record = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "target" / "release" / "threadcause"


def read_records(path: Path) -> list[Record]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def predict(binary: Path, threads: list[Record], *options: str) -> list[Record]:
    records = "".join(json.dumps(thread) + "\n" for thread in threads).encode()
    command = [str(binary), "predict", "--format", "jsonl", *options]
    printed = subprocess.run(command, input=records, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in printed.splitlines()]
