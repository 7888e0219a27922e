#!/usr/bin/env bash
# build-builtin.sh CORPUS: makes the built-in model anew, in models/builtin. Run it again to resume its last step.
# CORPUS holds train, unlabelled, more and dev as .jsonl.gz. train/distil/README.md lists what the first step needs.
set -euo pipefail
corpus=$(realpath "${1:?give the folder of the corpus}")
cd "$(dirname "$0")/.."
cargo build --locked --release
work=target/builtin
mkdir -p "$work/start"

# The student starts as the network of release 0.1.0.
git archive a566dc0:models/builtin | tar -x -C "$work/start"
[[ -e $work/distilled/model/config.json ]] || python train/distil/run.py "$corpus" "$work/distilled" --start "$work/start"

python train/compose.py --real "$corpus/train.jsonl.gz" >"$work/composed.jsonl"

# Where two label files label a thread, the first one counts.
[[ -e $work/final/config.json ]] || target/release/threadcause train --resume --out "$work/final" \
    --init "$work/distilled/model" --recipe train/builtin.toml --dev "$corpus/dev.jsonl.gz" \
    --data "$corpus"/{train,unlabelled,more}.jsonl.gz train/starter train/written/logs.jsonl "$work/composed.jsonl" \
    --labels "$work/distilled/teacher-scores.jsonl.gz" train/{second,extra,act,conversation,more}-labels.jsonl.gz
cp "$work"/final/{config.json,model.safetensors,tokenizer.json} models/builtin/
cp "$work/distilled/teacher-scores.jsonl.gz" train/

# Whose turn it is, is read from this model's vectors too.
python train/turns.py "$corpus"/{train,unlabelled,more}.jsonl.gz >"$work/turns.jsonl"
target/release/threadcause cues "$corpus"/{train,unlabelled,more}.jsonl.gz train/starter --model models/builtin \
    --turns "$work/turns.jsonl" --labels train/{second,extra,conversation,more}-labels.jsonl.gz --out models/cues.safetensors

# The look-alikes are ranked by this model's vectors, and are listed with no other. Build the program again afterwards.
target/release/threadcause index "$corpus"/{train,unlabelled,more}.jsonl.gz --model models/builtin \
    --labels train/{{second,extra,conversation,more}-labels,teacher-scores}.jsonl.gz --out models/similar.index
