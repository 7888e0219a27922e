"""What the scripts share that measure pairs of threads against a model's judgements."""

import csv
import math
import random
import re
import sys
from pathlib import Path

from predicting import Record, read_records

Pair = tuple[str, str]


def site_threads(corpus: Path, site: str, parts: tuple[str, ...] = ("train", "unlabelled", "more")) -> list[Record]:
    """Without their labels, as a user would have them."""
    threads = (thread for part in parts for thread in read_records(corpus / f"{part}.jsonl.gz"))
    return [{**thread, "labels": None} for thread in threads if thread["site"] == site]


def show(thread: Record) -> str:
    """The title, the opening words without the template and the code, and the last error."""
    question = thread["posts"][0]["text"]
    prose = re.sub(
        r"<details>.*?</details>|```.*?```|<!--.*?-->|^(#|- \[|_No resp)[^\n]*",
        "",
        question,
        flags=re.DOTALL | re.MULTILINE,
    )
    errors = re.findall(r"\w*(?:rror|ERROR):.*", question)
    parts = [thread["title"][:110], " ".join(prose.split())[:150], *(error[:90] for error in errors[-1:])]
    return " | ".join(" ".join(part.split()) for part in parts)


def are_same(pairs: list[Pair], threads: list[Record], judgements: Path) -> dict[Pair, bool]:
    """If some pairs have no judgement, it prints them in random order and without their scores, and exits."""
    with judgements.open(newline="") as file:
        judged = {(row["thread"], row["other"]): row["verdict"] == "same" for row in csv.DictReader(file)}
    if missing := [pair for pair in pairs if pair not in judged]:
        by_id = {thread["id"]: thread for thread in threads}
        for pair in random.Random(0).sample(missing, len(missing)):
            print(",".join(pair), *(show(by_id[thread]) for thread in pair), sep="\n  ")
        sys.exit(f"add these {len(missing)} pairs to {judgements}, each as same or other")
    return judged


def share(hits: list[bool]) -> str:
    """With Wilson's 95% interval."""
    part, whole, z = sum(hits), len(hits), 1.96
    reach = z * math.sqrt(part * (whole - part) / whole + z * z / 4)
    low, high = ((part + z * z / 2 + side * reach) / (whole + z * z) for side in (-1, 1))
    return f"{part} of {whole}, {part / whole:.2f} ({low:.2f} to {high:.2f})"
