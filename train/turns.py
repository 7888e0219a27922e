"""Print conversations, each with whose turn it is, for `threadcause cues` to learn from.

Usage: python train/turns.py THREADS.jsonl.gz ... > turns.jsonl

The real ones are cut as train/turn-labels.jsonl.gz says. Few real threads show a fault that came back, so composed
conversations are added, whose turn follows from how they were made.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from compose import ASKER, TRAIN, Composer, Record, read

# What follows the suggestion, whose turn that makes it, and how often it is drawn.
ENDINGS = [
    ("confirm retract", "came_back", 2.0),
    ("confirm regression", "came_back", 2.0),
    ("released retract", "came_back", 0.3),
    ("released regression", "came_back", 1.0),
    ("confirm", "nobody", 1.0),
    ("released", "nobody", 0.4),
    ("confirm me-too", "nobody", 1.0),
    ("confirm welcome", "nobody", 0.5),
    ("confirm other-confirms", "nobody", 0.5),
    ("confirm retract reconfirm", "nobody", 0.5),
    ("failed", "maintainer", 1.5),
    ("failed me-too", "maintainer", 0.7),
    ("ask-details bump", "maintainer", 0.3),
    ("will-try", "asker", 0.5),
    ("failed ask-details", "asker", 0.4),
    ("confirm retract ask-details", "asker", 0.4),
]
COMPOSED = 1000


def real(threads: list[Record]) -> Iterator[Record]:
    by_id = {thread["id"]: thread for thread in threads}
    for entry in read(TRAIN / "turn-labels.jsonl.gz"):
        if thread := by_id.get(entry["id"]):
            yield thread | {"posts": thread["posts"][: entry["posts"]], "turn": entry["turn"]}


def composed() -> Iterator[Record]:
    composer = Composer()
    for number in range(COMPOSED):
        fork = composer.rng.choice(composer.forks)
        branch = composer.rng.choice(fork["branches"])
        kinds, turn, _ = composer.rng.choices(ENDINGS, [weight for _, _, weight in ENDINGS])[0]
        ending = [composer.reply(kind, branch) for kind in kinds.split()]
        posts = [(ASKER, fork["question"]), ("user2", branch["fix"]), *ending]
        yield composer.record(fork["title"], posts, {}) | {"id": f"turn-{number}", "turn": turn}


def main() -> None:
    threads = [thread for path in sys.argv[1:] for thread in read(Path(path))]
    for record in [*real(threads), *composed()]:
        print(json.dumps(record))


if __name__ == "__main__":
    main()
