"""Compares the rate of `threadcause serve` under many clients with that of `predict`, on the same threads.

    python eval/serve_load.py THREADS [--count 1000] [--clients 64] [--rounds 3]

It starts its own server on loopback. Each client sends one thread a request over a connection that it keeps.
The exit status is 1 if an answer differs from `predict`'s, or if the server holds under 80% of its rate.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

TARGET = 0.8


def read_records(binary: Path, path: Path, count: int) -> list[bytes]:
    with subprocess.Popen([binary, "convert", path], stdout=subprocess.PIPE) as convert:
        assert convert.stdout
        return list(itertools.islice(convert.stdout, count))


def time_predict(command: list[str], records: list[bytes], limit: float) -> tuple[float, list[bytes]]:
    start = time.perf_counter()
    done = subprocess.run(command, input=b"".join(records), capture_output=True, check=True, timeout=limit)
    return time.perf_counter() - start, done.stdout.splitlines()


async def time_server(port: int, records: list[bytes], clients: int) -> tuple[float, list[bytes], list[float]]:
    """Plain sockets, since the clients share the cores with the server and a library would take more of them."""
    replies, waits = [b""] * len(records), []

    async def client(work: Iterator[tuple[int, bytes]]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for place, record in work:
            sent = time.perf_counter()
            writer.write(
                b"POST /v1/threads HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(record), record)
            )
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head)
            if not length or not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"thread {place + 1}: {head.decode()}")
            replies[place] = await reader.readexactly(int(length[1]))
            waits.append(time.perf_counter() - sent)
        writer.close()

    start, work = time.perf_counter(), enumerate(records)
    await asyncio.gather(*(client(work) for _ in range(clients)))
    return time.perf_counter() - start, replies, waits


def labels(prediction: dict) -> list[str | None]:
    return [prediction["id"], *((prediction[task] or {}).get("label") for task in ("cause", "status"))]


def compare(args: argparse.Namespace, port: int, records: list[bytes]) -> float:
    predict = [str(args.binary), "predict", "--format", "jsonl", "--device", args.device]
    ratios = []
    for number in range(1, args.rounds + 1):
        # The server has already loaded its model, so the time that `predict` takes to start is left out too.
        start_up, _ = time_predict(predict, records[:1], args.seconds)
        whole, expected = time_predict(predict, records, args.seconds)
        served, replies, waits = asyncio.run(asyncio.wait_for(time_server(port, records, args.clients), args.seconds))
        if [labels(json.loads(reply)[0]) for reply in replies] != [labels(json.loads(line)) for line in expected]:
            sys.exit("the server's answers differ from predict's")
        direct, rate = (len(records) - 1) / (whole - start_up), len(records) / served
        ratios.append(rate / direct)
        print(
            f"round {number}: predict {direct:.0f} threads/s, serve {rate:.0f} threads/s, ratio {ratios[-1]:.2f}; "
            f"wait {1000 * statistics.median(waits):.0f} ms at the median, {1000 * max(waits):.0f} ms at most"
        )
    return statistics.median(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("threads", type=Path, help="any input that predict takes")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/threadcause")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--count", type=int, default=1000, help="the most threads to use")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60, help="the time limit for each side of a round")
    args = parser.parse_args()
    records = read_records(args.binary, args.threads, args.count)
    if len(records) < 2 * args.clients:
        parser.error(f"{len(records)} threads are too few to keep {args.clients} clients busy")
    os.environ.pop("THREADCAUSE_API_KEY", None)
    command = [args.binary, "serve", "--port", "0", "--device", args.device]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = urlsplit(server.stdout.readline().removeprefix("Listening on ").strip()).port
            ratio = compare(args, port or sys.exit("the server did not start"), records)
        finally:
            server.kill()
    print(f"{len(records)} threads, {args.clients} clients: serve holds {ratio:.0%} of predict's rate")
    sys.exit(0 if ratio >= TARGET else 1)


if __name__ == "__main__":
    main()
