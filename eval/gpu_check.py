#!/usr/bin/env python3
"""Checks a CUDA build of threadcause on a GPU, and times it beside PyTorch where that is installed.

    eval/gpu_check.py target/release/threadcause                     check and time
    eval/gpu_check.py target/release/threadcause --pack dist/gpu.xz  shrink the binary, to take it to another machine
    eval/gpu_check.py dist/gpu.xz                                    check and time there
    eval/gpu_check.py target/release/threadcause --rehearse          try this script out on the CPU, with tiny sizes

It needs only the binary and this repository, and exits with 1 if a check fails or no GPU is used. See docs/cuda.md.
"""

import argparse
import hashlib
import json
import lzma
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# For each type of product, the largest relative errors: of the logits, the loss, the gradient, and one parameter's.
LIMITS = {"f32": (1e-3, 1e-3, 2e-3, 1e-2), "bf16": (3e-2, 2e-2, 8e-2, 0.25)}
ERRORS = ("logit_error", "loss_error", "gradient_error", "worst_parameter_error")
TRAIN_BATCH, PREDICT_BATCH = 32, 128  # Threads. The second is what `predict` takes on a GPU.


class Failed(Exception):
    """The check cannot go on."""


def pack(binary: Path, packed: Path) -> None:
    """Compresses the binary, leaving out the model's files, which the repository has too."""
    whole = binary.read_bytes()
    rest, places = bytearray(whole), {}
    for path in sorted((ROOT / "models").rglob("*")):
        part = path.read_bytes() if path.is_file() else b""
        if part and (place := whole.find(part)) >= 0:
            places[path.relative_to(ROOT).as_posix()] = place
            rest[place : place + len(part)] = bytes(len(part))
    header = json.dumps({"format": 1, "sha256": hashlib.sha256(whole).hexdigest(), "places": places})
    packed.parent.mkdir(parents=True, exist_ok=True)
    partial = packed.with_name(packed.name + ".partial")
    partial.write_bytes(lzma.compress(header.encode() + b"\n" + rest))
    partial.replace(packed)
    print(f"{packed}: {packed.stat().st_size / 1e6:.1f} MB, from {len(whole) / 1e6:.1f} MB")


def unpack(packed: Path, binary: Path) -> Path:
    """Takes what `pack` wrote, or a binary that xz compressed whole."""
    try:
        whole = bytearray(lzma.decompress(packed.read_bytes()))
    except lzma.LZMAError as error:
        raise Failed(f"{packed} is damaged ({error}); copy it again") from error
    if whole.startswith(b"{"):
        line, whole = whole.split(b"\n", 1)
        header = json.loads(line)
        for name, place in header["places"].items():
            part = (ROOT / name).read_bytes()
            whole[place : place + len(part)] = part
        if hashlib.sha256(whole).hexdigest() != header["sha256"]:
            raise Failed(f"{packed} was packed with another models/ folder than this one; build and pack it again")
    binary.write_bytes(whole)
    binary.chmod(0o755)
    return binary


@dataclass
class Check:
    binary: Path
    work: Path
    rehearsal: bool
    failures: list[str] = field(default_factory=list)

    def expect(self, what: str, value: float | None, limit: float) -> None:
        passed = value is not None and value <= limit
        print(f"  {'ok    ' if passed else 'FAILED'} {what}: {'NaN' if value is None else f'{value:.2g}'} (<= {limit})")
        if not passed:
            self.failures.append(what)

    def start(self, side: str, *args: object, stdout: int = subprocess.PIPE) -> subprocess.Popen[str]:
        """`side` is "cpu" or "gpu". In a rehearsal the CPU's portable path stands in for the GPU."""
        device = "cuda" if side == "gpu" and not self.rehearsal else "cpu"
        settings = os.environ | {"THREADCAUSE_CPU": "portable" if side == "gpu" else "best"}
        words = [str(word) for word in (self.binary, *args, "--device", device, "--no-fallback")]
        return subprocess.Popen(words, env=settings, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8")

    def run(self, side: str, *args: object) -> tuple[str, str]:
        process = self.start(side, *args)
        output, messages = process.communicate()
        if process.returncode != 0:
            raise Failed(f"`{args[0]}` on the {side.upper()} ended with status {process.returncode}:\n{messages}")
        return output, messages

    def write(self, name: str, text: str) -> Path:
        (self.work / name).write_text(text, encoding="utf-8")
        return self.work / name

    def threads(self, folder: str, in_rehearsal: int) -> Path:
        """The folder's starter threads, or in a rehearsal so many of them, as one file."""
        files = sorted((ROOT / folder / "starter").glob("*.jsonl"))
        lines = [line.decode() for file in files for line in file.read_bytes().splitlines()]
        lines = lines[:: len(lines) // in_rehearsal][:in_rehearsal] if self.rehearsal else lines
        return self.write(f"{folder}-{len(lines)}.jsonl", "\n".join(lines) + "\n")

    def epochs(self, name: str) -> list[dict[str, Any]]:
        lines = map(json.loads, (self.work / name / "metrics.jsonl").read_text().splitlines())
        return [line for line in lines if "epoch" in line]

    def compare_numbers(self) -> dict[str, Any]:
        size = 2 if self.rehearsal else 32
        report = json.loads(self.run("gpu", "check-device", self.threads("train", 8), "--threads", size)[0])
        if not self.rehearsal and not report["device"].startswith("cuda"):
            raise Failed(f"no GPU was used, but {report['device']}")
        print(f"Logits and gradients of the built-in model on {report['device']}, against the CPU's in f32")
        for found in report["comparisons"]:
            for name, limit in zip(ERRORS, LIMITS[found["products"]], strict=True):
                which = f" ({found['worst_parameter']})" if name.startswith("worst") else ""
                self.expect(f"{found['products']} {name.replace('_', ' ')}{which}", found[name], limit)
        return report

    def interrupt(self, side: str, *args: object) -> None:
        """Stops a training run, as Ctrl-C does, in its second epoch."""
        with self.start(side, *args, stdout=subprocess.DEVNULL) as process:
            messages = ""
            for line in process.stderr or []:
                messages += line
                if line.startswith("Epoch 1:"):
                    process.send_signal(signal.SIGINT)
        if "interrupted after step" not in messages:
            raise Failed(f"training on the {side.upper()} did not stop with a checkpoint:\n{messages}")

    def compare_training(self) -> None:
        print("Training from scratch on the starter corpus, and moving a checkpoint both ways")
        small = "batch = 8\nlearning_rate = 2e-3\nreader_layers = 1\n[scratch]\nwidth = 64\nlayers = 1"
        # Without n-grams, what a model predicts is the network's work alone.
        recipe = f"init = 'scratch'\nepochs = 6\nngrams = 0\n{small if self.rehearsal else 'batch = 16'}"
        data = ("--data", self.threads("train", 64), "--dev", self.threads("eval", 6))
        train = ("train", *data, "--recipe", self.write("scratch.toml", recipe), "--out")
        for side in ("cpu", "gpu"):
            self.run(side, *train, self.work / side)
        for first, second in (("gpu", "cpu"), ("cpu", "gpu")):
            out = self.work / f"{first} then {second}"
            self.interrupt(first, *train, out)
            if "Resuming after step" not in self.run(second, "train", "--out", out, "--resume")[1]:
                raise Failed(f"the {second.upper()} did not resume the {first.upper()}'s checkpoint")
        expected = [epoch["loss"] for epoch in self.epochs("cpu")]
        for name in ("gpu", "gpu then cpu", "cpu then gpu"):
            losses = [epoch["loss"] for epoch in self.epochs(name)]
            self.expect(f"{name}, last epoch's loss over the first's", losses[-1] / max(losses[0], 1e-9), 0.85)
            gap = max(abs(found - loss) for found, loss in zip(losses, expected, strict=True)) / expected[0]
            self.expect(f"{name}, widest gap to the CPU's losses, over its first", gap, 0.03)

    def compare_models(self) -> None:
        print("The same model on both devices: the mean share of the causes' probability that moves")
        models = {"built in": ()} | {f"trained on {side}": ("--model", self.work / side) for side in ("gpu", "cpu")}
        for name, model in models.items():
            args = ("predict", self.threads("eval", 6), "--format", "json", *model)
            cpu, gpu = ([row["cause"]["scores"] for row in json.loads(self.run(s, *args)[0])] for s in ("cpu", "gpu"))
            moved = [sum(abs(a[cause] - b[cause]) for cause in a) / 2 for a, b in zip(cpu, gpu, strict=True)]
            self.expect(name, sum(moved) / len(moved), 0.04)

    def training_speed(self) -> float:
        """Tokens a second in the last epoch, when everything is warm."""
        recipe = self.write("speed.toml", f"epochs = 2\nbatch = {TRAIN_BATCH}\nrehearsal = 0")
        data = ("--data", self.threads("train", 8), "--dev", self.threads("eval", 6))
        self.run("gpu", "train", *data, "--recipe", recipe, "--out", self.work / "speed")
        return self.epochs("speed")[-1]["tokens_per_second"]

    def prediction_speed(self, threads: int) -> tuple[float, float]:
        """Threads a second for the whole process, and the seconds that it takes for one thread."""
        text, copies = self.threads("train", 8).read_text(encoding="utf-8"), 1 if self.rehearsal else 20
        many, one = self.write("many.jsonl", text * copies), self.write("one.jsonl", text.split("\n")[0])
        rate = threads * copies / seconds(lambda: self.run("gpu", "predict", many, "--format", "jsonl"))
        return rate, seconds(lambda: self.run("gpu", "predict", one))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def pytorch_speeds(report: dict[str, Any], device: str) -> tuple[float, float] | None:
    """Tokens a second in training and threads a second in prediction, for an encoder of the same shape.

    It has the easier job: random tokens of the same posts' lengths, already on the device, and no thread reader.
    """
    try:
        import torch
    except ImportError:
        return None
    if device == "cuda" and not torch.cuda.is_available():
        return None
    nn, shape, threads = torch.nn, report["architecture"], report["post_tokens"]
    width, stack = shape["width"], shape["encoder"]
    layer = nn.TransformerEncoderLayer(width, stack["heads"], stack["inner_width"], 0.08, "gelu", batch_first=True)
    layer.self_attn.dropout, layer.dropout = 0.0, nn.Identity()  # threadcause has no dropout in these places.
    encoder = nn.TransformerEncoder(layer, stack["layers"], enable_nested_tensor=False)
    words, positions = nn.Embedding(shape["vocabulary"], width), nn.Embedding(shape["positions"], width)
    norm, head = nn.LayerNorm(width), nn.Linear(width, 19)
    network = nn.ModuleList([words, positions, norm, encoder, head]).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-5, fused=True)
    has_bf16 = any(found["products"] == "bf16" for found in report["comparisons"])

    def batches(size: int) -> list[list[Any]]:
        """Each batch as token ids, 0 on padding, in the groups of like length that threadcause makes."""
        mixed, result = [threads[index] for index in torch.randperm(len(threads)).tolist()], []
        for first in range(0, len(mixed), size):
            rest, groups = sorted((post for posts in mixed[first : first + size] for post in posts), reverse=True), []
            while rest:
                count = max(sum(2 * post > rest[0] for post in rest), 2048 // rest[0])
                within = torch.arange(rest[0]) < torch.tensor(rest[:count])[:, None]
                groups.append((torch.randint(1, shape["vocabulary"], within.shape) * within).to(device))
                rest = rest[count:]
            result.append(groups)
        return result

    def forward(groups: list[Any]) -> Any:
        vectors = []
        with torch.autocast(device, torch.bfloat16, enabled=has_bf16):
            for ids in groups:
                x = encoder(norm(words(ids) + positions.weight[: ids.shape[1]]), src_key_padding_mask=ids == 0)
                within = (ids > 0)[..., None]
                vectors.append((x * within).sum(1) / within.sum(1))
            return head(torch.cat(vectors)).float()

    def learn(groups: list[Any]) -> None:
        forward(groups).log_softmax(1)[:, 0].mean().neg().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    def second_pass(step: Callable[[list[Any]], object], epoch: list[list[Any]]) -> float:
        def one_pass() -> None:
            for groups in epoch:
                step(groups)
            head.bias.sum().item()  # Waits for the device.

        one_pass()
        return seconds(one_pass)

    torch.manual_seed(0)
    training = sum(map(sum, threads)) / second_pass(learn, batches(TRAIN_BATCH))
    network.eval()
    with torch.inference_mode():
        return training, len(threads) / second_pass(lambda groups: forward(groups).cpu(), batches(PREDICT_BATCH))


def time_both(check: Check, report: dict[str, Any]) -> None:
    print(f"Speed on {report['device']}, with the built-in model on the starter corpus")
    training = check.training_speed()
    prediction, one_thread = check.prediction_speed(len(report["post_tokens"]))
    print(f"  one thread, from start to exit: {one_thread:.2f} s")
    peer = pytorch_speeds(report, "cpu" if check.rehearsal else "cuda")
    for index, (what, ours) in enumerate([("training, tokens/s", training), ("prediction, threads/s", prediction)]):
        beside = f"PyTorch {peer[index]:.0f}; ratio {ours / peer[index]:.2f}" if peer else "no PyTorch for this device"
        print(f"  {what}: {ours:.0f}; {beside}")


def check_all(binary: Path, work: Path, rehearsal: bool) -> None:
    check = Check(unpack(binary, work / "threadcause") if binary.suffix == ".xz" else binary, work, rehearsal)
    report = check.compare_numbers()
    check.compare_training()
    check.compare_models()
    time_both(check, report)
    if check.failures:
        raise Failed("; ".join(check.failures))
    print("The rehearsal passed. NO GPU WAS USED." if rehearsal else f"Passed on {report['device']}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="a build with --features cuda, or its .xz file")
    parser.add_argument("--pack", type=Path, metavar="FILE.xz", help="only write the binary there, in a few MB")
    parser.add_argument("--rehearse", action="store_true", help="use the CPU's portable path in place of a GPU")
    args = parser.parse_args()
    if args.pack and args.pack.suffix != ".xz":
        parser.error("give --pack a name that ends in .xz")
    try:
        if args.pack:
            pack(args.binary, args.pack)
        else:
            with tempfile.TemporaryDirectory() as work:
                check_all(args.binary.resolve(), Path(work), args.rehearse)
    except (Failed, OSError) as error:
        sys.exit(f"THE GPU CHECK FAILED: {error}")


if __name__ == "__main__":
    main()
