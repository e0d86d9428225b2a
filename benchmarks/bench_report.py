"""`viqar-eval report` on two systems, from one item to ten times VCR's validation set, and its page in Chromium.

`python benchmarks/bench_report.py CHECKOUT [--data FOLDER]` times only the opening of the page, beside that of the
page which another checkout of the project writes for the same items.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from browsers import launch
from harness import Result, command, process
from page_workloads import ITEMS_AN_IMAGE, items_of, pictures
from run import row
from workloads import VCR_VALIDATION_SIZE, Pairs, rationale_pairs, synthetic_pairs

import viqar_eval
from viqar_eval.errors import counted

# Each is timed in the page, up to the end of the layout that it causes.
ACTIONS = {
    "first search": "search.value = 'man'; search.dispatchEvent(new Event('input'))",
    "clearing the search": "search.value = ''; search.dispatchEvent(new Event('input'))",
    "sort by disagreement": "document.getElementById('show-disagreement').click()",
    "next page": "next.click()",
    "change of score": "column.value = 0; column.dispatchEvent(new Event('change'))",
}


def run(data: Path | None, size: int = VCR_VALIDATION_SIZE, small: int = 2000) -> Iterator[Result]:
    pairs = rationale_pairs(data, size)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in (1, small):
            yield report(counted(count, "rationale"), saved_runs(folder, (pairs[0][:count], pairs[1][:count])))

        runs = saved_runs(folder, pairs)
        yield report(f"{size:,} rationales", runs)
        yield from in_chromium(folder / "report.html")
        images = pictures(folder / "images", size // ITEMS_AN_IMAGE + 1, data)
        yield report("the same with the default budget of pictures", runs, "--images", images, repeats=1)
        yield from in_chromium(folder / "report.html")

        for job, larger in {
            f"{10 * size:,} rationales": rationale_pairs(data, 10 * size),
            f"{small // 2:,} synthetic answers of 150 words": synthetic_pairs(small // 2, words=150),
        }.items():
            yield report(job, saved_runs(folder, larger), repeats=1)
            yield from in_chromium(folder / "report.html")


def saved_runs(folder: Path, pairs: Pairs) -> list[Path]:
    """The second system gives each item the next one's prediction."""
    (predictions, references), paths = pairs, [folder / "a.run", folder / "b.run"]
    for path, texts in zip(paths, (predictions, predictions[1:] + predictions[:1]), strict=True):
        viqar_eval.score(texts, items_of(references)).save(path)
    return paths


def report(job: str, runs: list[Path], *options: str | Path, repeats: int = 3) -> Result:
    page = runs[0].with_name("report.html")
    done = command(f"`report`, two systems, {job}", "report", *runs, *options, "-o", page, repeats=repeats)
    return done._replace(remark=f"{done.remark} of memory; a page of {page.stat().st_size / 1e6:.3g} MB")


def in_chromium(path: Path) -> Iterator[Result]:
    if not (browser := launch("chromium", path.parent)):
        return
    with browser:
        taken = opening(browser, path)
        timed = "const start = performance.now(); {}; document.body.offsetHeight; return performance.now() - start"
        milliseconds, slowest = max((browser.execute_script(timed.format(ACTIONS[name])), name) for name in ACTIONS)
    yield Result("opening that page in Chromium", taken, remark=f"slowest action, {slowest}: {milliseconds:.0f} ms")


def opening(browser: Any, path: Path) -> float:
    """The seconds from asking for the page until its first items are laid out, by the browser's own clock."""
    browser.get("about:blank")
    browser.get(path.as_uri())
    return browser.execute_script("document.querySelector('article').offsetHeight; return performance.now()") / 1000


def beside(checkout: Path, data: Path | None, size: int, repeats: int = 9) -> Result:
    """Each checkout scores both fields and writes its own page. The two pages are opened in turn."""
    predictions, references = rationale_pairs(data, size)
    items = [{"id": number, "answer": item["rationale"]} | item for number, item in enumerate(items_of(references))]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "refs.json").write_text(json.dumps(items))
        for name, texts in {"a": predictions, "b": predictions[1:] + predictions[:1]}.items():
            records = [
                {"id": item["id"], "answer": text, "rationale": text} for item, text in zip(items, texts, strict=True)
            ]
            (folder / f"{name}.json").write_text(json.dumps(records))
        pages = {Path(__file__).parents[1]: folder / "ours.html", checkout: folder / "theirs.html"}
        for source, page in pages.items():
            program, env = (sys.executable, "-P", "-m", "viqar_eval"), {"PYTHONPATH": str(source.resolve())}
            runs = [page.with_suffix(f".{name}.run") for name in "ab"]
            for name, saved in zip("ab", runs, strict=True):
                process(*program, "score", folder / f"{name}.json", folder / "refs.json", "-o", saved, env=env)
            process(*program, "report", *runs, "-o", page, env=env)
        with launch("chromium", folder) as browser:
            times = [[opening(browser, page) for page in pages.values()] for _ in range(repeats)]
        sizes = " and ".join(f"{page.stat().st_size / 1e6:.3g}" for page in pages.values())
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    return Result(f"opening the report of {size:,} items", ours, str(checkout), theirs, f"pages of {sizes} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--data", type=Path, help="a folder of real data; without it the text is synthetic")
    parser.add_argument("--size", type=int, default=VCR_VALIDATION_SIZE)
    print(row(beside(**vars(parser.parse_args()))))
