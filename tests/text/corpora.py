"""The texts that both tokenisers are tested on."""

import csv
import json
import random
import string
from pathlib import Path

# Each case is a text, then the originals' tokens for it, joined by spaces.
CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_bytes().splitlines()]

_WORD_FRAGMENTS = """
    1 2 12 90 555 1234 2020 55555 0 3.5 1,000 1/2 (555) the The A It Mr Ms Mr. no No. fig. etc etc. Inc. Mass.
    Pty PTY. Ltd Ph.D U.S U.S. e.g. non anti can not cannot gonna is was n't 's 're 'll 'd ’s n’t 'em 'til 'n
    'tis ol y' o' d' ma am cap'n c'mon http://a https://b www. .com .org .de .txt .py .x a@b &amp; &lt; &gt;
    &quot; &apos; &nbsp; &eacute; &#39; &mdash; <a <b> </b> <!-- --> /> ="x" ='y' :) ;-) :D ^_^ -_- AT&T US$
    C++ -LRB- S&P-500 dog Dog DOG e-mail ... --
"""
FRAGMENTS = [
    *string.punctuation,
    *"...,,''--//aAbBcCdDeEoOlLnNsStTxXyYiIjmpP",
    *"éÉß日ж’‘“”«„‛—–…½²₂⁻⁄€£¢©😀‐٣٫、\u0301\xad\xa0\x92\x01\u200b\ufe0f",
    *_WORD_FRAGMENTS.split(),
    *" " * 25,
]


def fuzzed_texts(count, seed=0):
    """Short texts glued from fragments. Most draw on only a few, so that rare combinations come up."""
    rng = random.Random(seed)
    texts = []
    while len(texts) < count:
        fragments = [" ", *rng.sample(FRAGMENTS, rng.choice([5, 8, 15, len(FRAGMENTS)]))]
        texts += ["".join(rng.choices(fragments, k=rng.randint(2, 12))) for _ in range(20)]
    return texts[:count]


def shared_texts(shared):
    """Every distinct string in the public data's JSON, JSON Lines and CSV files."""
    texts = set()
    for path in (shared / "data").rglob("*"):
        if path.suffix == ".csv":
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                texts.update(_strings(list(csv.reader(file))))
        elif path.suffix in {".json", ".jsonl"}:
            texts.update(_strings(_records(path.read_bytes())))
    return sorted(texts)


def disagreements(tokenise, texts, expected):
    """The first few texts whose tokens are not the expected ones, each with both."""
    results = zip(texts, map(tokenise, texts), expected, strict=True)
    return [(text, ours, theirs) for text, ours, theirs in results if ours != theirs][:5]


def _records(content):
    try:
        return json.loads(content)
    except json.JSONDecodeError:
        return [json.loads(line) for line in content.splitlines() if line.strip()]


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
