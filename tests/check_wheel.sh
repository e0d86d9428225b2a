#!/usr/bin/env bash
# Install the wheel as a stranger would: no extra, an empty cache, no Java, outside the checkout.
# Usage: check_wheel.sh PYTHON [REQUIREMENT...]
set -euo pipefail
python=$1
shift
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
"$python" -m venv env
env/bin/pip install --quiet --no-compile dist/*.whl "$@"
diff -r --brief --exclude __pycache__ "$checkout/viqar_eval" env/lib/python*/site-packages/viqar_eval
cp "$checkout"/examples/*.jsonl .
viqar() { PATH="$scratch/env/bin" VIQAR_EVAL_CACHE="$scratch/cache" viqar-eval "$@"; }

viqar score preds.jsonl refs.jsonl -o preds.run >/dev/null
viqar report preds.run -o report.html
viqar table preds.run --format html >/dev/null
viqar metrics >/dev/null
env/bin/python -c "from viqar_eval import *"

# Each of these must exit with 3 and name the command that installs its extra.
needs() {
  local extra=$1 status=0
  shift
  viqar "$@" >/dev/null 2>missing.log || status=$?
  [ "$status" = 3 ] && grep -qF ".[$extra]" missing.log || { echo "viqar-eval $* exited with $status"; cat missing.log; exit 1; }
}
needs neural score preds.jsonl refs.jsonl -m rouge-l,bertscore
needs neural vcr-classify preds.jsonl vcr.jsonl
needs neural why preds.jsonl refs.jsonl q1
needs neural model features vcr.jsonl -o features
needs neural reproduce --preset demo -o demo
needs neural explain "$checkout/docs/images/report.png" "What is this?"
needs use score preds.jsonl refs.jsonl -m use
needs cluster score preds.jsonl refs.jsonl --scheduler tcp://127.0.0.1:8786
