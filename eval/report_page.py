"""Time the report's page in Chromium, on the starter corpus repeated with added dates and states.

Usage: python eval/report_page.py [--threads 30000] [--binary FILE]

It needs playwright. A tiny model labels the threads, so that the page is ready soon.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright
from predicting import BINARY, ROOT
from report_scale import MODEL


def records(count: int) -> str:
    lines = [line for path in sorted((ROOT / "train" / "starter").iterdir()) for line in path.read_text().splitlines()]
    made = (
        json.loads(line) | {"id": str(n), "created_at": f"{2000 + n % 25}-01-01", "state": "closed" if n % 4 else "open"}
        for n, line in enumerate(islice(cycle(lines), count))
    )
    return "\n".join(map(json.dumps, made))


def time_page(path: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which(os.environ.get("CHROMIUM", "chromium")))
        page = browser.new_page()
        metrics = page.context.new_cdp_session(page)
        metrics.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            found = metrics.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in found if metric["name"] == "TaskDuration")

        def step(name: str, action: Callable[[], object]) -> None:
            before = busy()
            action()
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"{name}: {busy() - before:.2f} s")

        step("opening", lambda: page.goto(path.as_uri()))
        search = page.get_by_label("Search")
        step("the first search", lambda: search.fill("out of memory"))
        step("another search", lambda: search.fill("error"))
        search.fill("")
        step("sorting", page.get_by_role("button", name="confidence").click)
        step("saving all as CSV", page.get_by_role("button", name="Save as CSV").click)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=30_000)
    parser.add_argument("--binary", type=Path, default=BINARY)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "report.html")
        threads = records(args.threads).encode()
        subprocess.run([args.binary, "report", "-", "--out", out, "--model", MODEL], input=threads, check=True)
        print(f"page size: {out.stat().st_size / 1e6:.0f} MB")
        time_page(out)


if __name__ == "__main__":
    main()
