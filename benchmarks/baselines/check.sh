#!/usr/bin/env bash
# Score the examples and compare with the stored runs. With --accept, store them instead.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
options=("$@")

guard() {
  local run="$scratch/$1.run" baseline="benchmarks/baselines/$1.run"
  shift
  viqar-eval "$@" -o "$run" >/dev/null
  viqar-eval check "$run" "$baseline" ${options[@]+"${options[@]}"}
  # A metric that rises on the same texts is as broken as one that falls.
  viqar-eval check "$baseline" "$run" >/dev/null
}

guard coco score examples/preds.jsonl examples/refs.jsonl -m lexical,exact-match --correct rouge-l:threshold=0.5
guard nlg-eval score examples/preds.jsonl examples/refs.jsonl -m lexical --protocol nlg-eval
guard options vcr-classify examples/baseline.jsonl examples/vcr.jsonl -m rouge-l,meteor
