"""`viqar-eval report` on two systems, from one item to ten times VCR's validation set, and its page in Chromium."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Result, command, seconds
from page_workloads import ITEMS_AN_IMAGE, items_of, pictures
from playwright.sync_api import sync_playwright
from workloads import VCR_VALIDATION_SIZE, Pairs, rationale_pairs, synthetic_pairs

import viqar_eval
from viqar_eval.errors import counted

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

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
    if not (chromium := shutil.which("chromium")):
        return
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        page = browser.new_page(offline=True)
        opening = seconds(lambda: (page.goto(path.as_uri()), page.wait_for_selector("article")))
        timed = "const start = performance.now(); {}; document.body.offsetHeight; performance.now() - start"
        milliseconds, slowest = max((page.evaluate(timed.format(action)), name) for name, action in ACTIONS.items())
    yield Result("opening that page in Chromium", opening, remark=f"slowest action, {slowest}: {milliseconds:.0f} ms")
