#!/usr/bin/env bash
# Install the wheel as a stranger would: no extra, an empty cache, no Java, outside the checkout.
set -euo pipefail
python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
"$python" -m venv env
env/bin/pip install --quiet --no-compile dist/*.whl
cp "$checkout"/examples/*.jsonl .
viqar() { PATH="$scratch/env/bin" VIQAR_EVAL_CACHE="$scratch/cache" viqar-eval "$@"; }

viqar score preds.jsonl refs.jsonl -o preds.run
viqar report preds.run -o report.html
viqar metrics >/dev/null

status=0
viqar score preds.jsonl refs.jsonl -m rouge-l,bertscore >/dev/null 2>missing.log || status=$?
[ "$status" = 3 ] && grep -qF ".[neural]" missing.log || { cat missing.log; exit 1; }
