"""Put together threads whose labels follow from how they were made, and print them as thread records.

Usage: python train/compose.py [--real THREADS.jsonl.gz ...] [--scale N] > composed.jsonl

A fork (train/forks) is one question with several fixes, each of another cause. Its parts, and the replies in
train/written, are joined into conversations in which only the turn that they take tells the cause, the status and the
fix. Real answered questions get such endings too, and bare errors get the causes that an expert would bet on.
"""

import argparse
import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TRAIN = Path(__file__).resolve().parent
Record = dict[str, Any]
Post = tuple[str, str]
ASKER = "asker"

# What follows the suggestion, the status that this leaves, and how often it is drawn.
ENDINGS = [
    ("confirm", "resolved", 3.0),
    ("confirm after", "resolved", 4.0),
    ("confirm welcome", "resolved", 0.5),
    ("confirm me-too", "resolved", 0.4),
    ("will-try confirm", "resolved", 0.6),
    ("failed reconfirm", "resolved", 0.8),
    ("other-confirms", "resolved", 0.3),
    ("", "answered", 0.6),
    ("will-try", "answered", 1.0),
    ("will-try after", "answered", 0.4),
    ("failed", "unresolved", 0.7),
    ("failed ask-details", "unresolved", 0.4),
    ("confirm retract", "unresolved", 1.2),
    ("confirm after retract", "unresolved", 0.7),
    ("confirm retract ask-details", "unresolved", 0.4),
]
OTHERS = dict.fromkeys(["me-too", "other-confirms", "regression"], "user7")
OTHERS |= dict.fromkeys(["ask-details", "welcome", "after", "released"], "user2")


def read(path: Path) -> list[Record]:
    with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


class Composer:
    def __init__(self) -> None:
        self.rng = random.Random(0)
        files = sorted((TRAIN / "written" / "replies").glob("*.txt"))
        self.replies = {path.stem: path.read_text(encoding="utf-8").strip().splitlines() for path in files}
        self.forks = [fork for path in sorted((TRAIN / "forks").glob("*.jsonl")) for fork in read(path)]

    def reply(self, kind: str, branch: Record) -> Post:
        """The branch's own words for it, or now and then words that say nothing of the cause."""
        if kind in branch and (kind == "after" or self.rng.random() < 0.6):
            return OTHERS.get(kind, ASKER), branch[kind]
        if kind == "confirm" and self.rng.random() < 0.7:
            # Thanks are often longer than the fix, and as technical.
            remark = self.rng.choice(self.forks)["aside"] if self.rng.random() < 0.6 else ""
            parts = [self.rng.choice(self.replies["confirm"]), remark, self.rng.choice(self.replies["confirm-then-ask"])]
            return ASKER, " ".join(part for part in parts[self.rng.randrange(2) :] if part)
        return OTHERS.get(kind, ASKER), self.rng.choice(self.replies[kind])

    def ending(self, branch: Record) -> tuple[list[Post], str]:
        kinds, status, _ = self.rng.choices(ENDINGS, [weight for _, _, weight in ENDINGS])[0]
        return [self.reply(kind, branch) for kind in kinds.split() if kind != "after" or kind in branch], status

    def record(self, title: str, posts: list[Post], labels: Record) -> Record:
        is_nameless = self.rng.random() < 0.45
        named = [{"author": None if is_nameless and i else who, "text": text} for i, (who, text) in enumerate(posts)]
        return {"site": "composed", "title": title, "complete": True, "posts": named, "labels": labels}

    def from_fork(self, fork: Record, branch: Record) -> Record:
        posts = [(ASKER, fork["question"])] + [(ASKER, fork["aside"])] * (self.rng.random() < 0.3)
        others = [other for other in fork["branches"] if other is not branch]
        tried = self.rng.sample(others, self.rng.choices([0, 1, 2], [6, 3, 0.5])[0])
        for other in tried:
            posts += [(self.rng.choice(["user2", "user3"]), other["fix"]), self.reply("failed", other)]
        if self.rng.random() < 0.15:
            suggestion, status = (ASKER, branch["own"]), "resolved"
            ending = [self.reply("after", branch)] * (self.rng.random() < 0.3)
        else:
            suggestion, (ending, status) = ("user2", branch["fix"]), self.ending(branch)
        labels = {"cause": branch["cause"], "status": status, "fix": len(posts) + 1}
        if status == "unresolved":
            # What the cause is stays open, so it is not taught.
            labels = {"status": status}
        return self.record(fork["title"], [*posts, suggestion, *ending], labels)

    def from_real(self, thread: Record) -> Record:
        labels = thread["labels"]
        answer = next(post for post in thread["posts"] if post["number"] == labels["fix"])
        posts = [(ASKER, thread["posts"][0]["text"])] + [self.reply("bump", {})] * (self.rng.random() < 0.15)
        branches = [branch for fork in self.forks for branch in fork["branches"] if branch["cause"] == labels["cause"]]
        ending, status = self.ending({"after": self.rng.choice(branches)["after"]} if branches else {})
        made = {"status": status} | ({} if status == "unresolved" else {"fix": len(posts) + 1})
        return self.record(thread["title"], [*posts, ("user2", answer["text"]), *ending], made)

    def from_bare(self, log: Record) -> Record:
        """Each # stands for a digit."""
        text = "".join(str(self.rng.randint(1, 9)) if letter == "#" else letter for letter in log["text"])
        return self.record("", [(ASKER, text)], {"scores": {"cause": log["cause"]}, "status": "unresolved"})


def is_answered_fault(thread: Record) -> bool:
    labels = thread.get("labels") or {}
    is_fault = labels.get("cause") not in (None, "library_bug", "no_fault")
    has_answer = any(post["number"] == labels.get("fix") and post["author"] != ASKER for post in thread["posts"][1:])
    return is_fault and has_answer and labels.get("status") == "answered" and len(thread["posts"][0]["text"]) > 60


def compose(real: list[Record], scale: int) -> Iterator[Record]:
    composer = Composer()
    for _ in range(scale):
        for fork in composer.forks:
            yield from (composer.from_fork(fork, branch) for branch in fork["branches"])
        yield from (composer.from_bare(log) for log in read(TRAIN / "written" / "bare.jsonl"))
    answered = [thread for thread in real if is_answered_fault(thread)]
    yield from map(composer.from_real, composer.rng.sample(answered, min(len(answered), 100 * scale)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", type=Path, nargs="*", default=[], help="labelled threads whose answers get endings")
    parser.add_argument("--scale", type=int, default=5, help="conversations for each branch of a fork")
    args = parser.parse_args()
    for number, record in enumerate(compose([thread for path in args.real for thread in read(path)], args.scale)):
        print(json.dumps({"id": f"composed-{number}"} | record))


if __name__ == "__main__":
    main()
