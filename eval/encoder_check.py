"""encoder_check.py [HUB_ID]: check that the encoder gives PyTorch's outputs for a pretrained model."""

import json
import subprocess
import sys

import torch
from transformers import AutoModel, AutoTokenizer

TEXTS = ["Hi", "RuntimeError: CUDA error: device-side assert triggered", "The loss turns to NaN in epoch 3. " * 15]


def main(name: str) -> int:
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    with torch.no_grad():
        rows = [tokenizer(text)["input_ids"] for text in TEXTS]
        cases = [(ids, model(torch.tensor([ids])).last_hidden_state[0].mean(0).tolist()) for ids in rows]
    test = "cargo test --release --lib the_encoder_gives_pytorchs_outputs -- --ignored --nocapture"
    return subprocess.run(
        test.split(), input=json.dumps({"model": name, "cases": cases}), text=True, check=False
    ).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"))
