"""Write the corpus's ids, links, splits and labels as label files, with no text, titles or notes.

Usage: python train/export_labels.py CORPUS

CORPUS is a folder with train.jsonl.gz, dev.jsonl.gz and test.jsonl.gz. docs/fetch.md describes the output.
"""

import argparse
import gzip
import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
ROOT = Path(__file__).resolve().parent.parent
TARGETS = {
    "train": ROOT / "train" / "corpus-labels.jsonl.gz",
    "dev": ROOT / "eval" / "dev-labels.jsonl.gz",
    "test": ROOT / "eval" / "test-labels.jsonl.gz",
}


def entry(thread: dict[str, Any], split: str) -> dict[str, Any]:
    labels = {task: thread["labels"].get(task) for task in ("cause", "status", "fix", "basis", "gpu")}
    if labels["fix"] is not None:
        # A label file gives the fix as a place among the posts, whatever their numbers.
        labels["fix"] = [post["number"] for post in thread["posts"]].index(labels["fix"]) + 1
    return {
        "version": FORMAT_VERSION,
        "id": thread["id"],
        "site": thread["site"],
        "url": thread["url"],
        "split": split,
        "complete": bool(thread["complete"]),
        "posts": len(thread["posts"]),
        "labels": labels,
    }


def export(source: Path, split: str, target: Path) -> int:
    with gzip.open(source, "rt", encoding="utf-8") as records:
        lines = [json.dumps(entry(json.loads(record), split), separators=(",", ":")) + "\n" for record in records]
    partial = target.with_name(f".partial-{target.name}")
    # With no name and no time in the header, the same corpus gives the same bytes.
    with partial.open("wb") as file, gzip.GzipFile(filename="", fileobj=file, mode="wb", mtime=0) as packed:
        packed.write("".join(lines).encode())
    partial.replace(target)
    return len(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    corpus: Path = parser.parse_args().corpus
    sources = {split: corpus / f"{split}.jsonl.gz" for split in TARGETS}
    if missing := [source.name for source in sources.values() if not source.is_file()]:
        parser.error(f"{corpus} lacks {', '.join(missing)}")
    for split, target in TARGETS.items():
        print(f"{target.relative_to(ROOT)}: {export(sources[split], split, target)} threads")


if __name__ == "__main__":
    main()
