#!/usr/bin/env bash
# build-builtin.sh CORPUS: trains the built-in model anew, into models/builtin. Run it again to resume.
# CORPUS holds train.jsonl.gz, dev.jsonl.gz and unlabelled.jsonl.gz.
set -euo pipefail
corpus=$(realpath "${1:?give the folder of the corpus}")
cd "$(dirname "$0")/.."
cargo build --locked --release
work=target/builtin
corrections=()

stage() {
    local name=$1
    shift
    [[ -e $work/$name/config.json ]] || target/release/threadcause train --resume --out "$work/$name" \
        --recipe "train/builtin-$name.toml" --dev "$corpus/dev.jsonl.gz" \
        --data "$corpus/train.jsonl.gz" "$corpus/unlabelled.jsonl.gz" train/starter \
        "$@" --labels "${corrections[@]}" train/{extra,act,conversation}-labels.jsonl.gz
}

# The first stage also measures how the model does on a site that it never saw.
stage 1 --hold-out site=discuss.pytorch.org
stage 2 --init "$work/1"
# Where two files label a thread, the first one counts.
corrections=(train/second-labels.jsonl.gz)
stage 3 --init "$work/2"
cp "$work"/3/{config.json,model.safetensors,tokenizer.json} models/builtin/
