"""The HTML report on two systems the size of VCR's validation set, and `correlate`'s bootstrap against SciPy's."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result, process, seconds
from playwright.sync_api import sync_playwright
from scipy import stats
from workloads import VCR_VALIDATION_SIZE, rationale_pairs

import viqar_eval
from viqar_eval.evaluation.resampling import Resampling
from viqar_eval.study.coefficients import Variable, coefficients, weightings

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Each is timed in the page, up to the end of the layout that it causes.
ACTIONS = {
    "first search": "search.value = 'man'; search.dispatchEvent(new Event('input'))",
    "clear the search": "search.value = ''; search.dispatchEvent(new Event('input'))",
    "sort by disagreement": "document.getElementById('show-disagreement').click()",
    "next page": "next.click()",
}


def run(data: Path | None, size: int = VCR_VALIDATION_SIZE, resamples: int = 1000) -> Iterator[Result]:
    predictions, references = rationale_pairs(data, size)
    items = [{"id": number, "image_id": number // 5, "rationale": texts} for number, texts in enumerate(references)]
    with tempfile.TemporaryDirectory() as folder:
        runs, page = [Path(folder, name) for name in ("a.run", "b.run")], Path(folder, "report.html")
        viqar_eval.score(predictions, items).save(runs[0])
        viqar_eval.score(predictions[1:] + predictions[:1], items).save(runs[1])
        written = process(sys.executable, "-m", "viqar_eval", "report", *runs, "-o", page, repeats=3)
        remark = f"{page.stat().st_size / 1e6:.1f} MB page, {written.megabytes:.0f} MB of memory"
        yield Result(f"report, two systems, {size:,} rationales", written.seconds, remark=remark)
        yield from in_chromium(page)
    yield bootstrap(resamples)


def in_chromium(path: Path) -> Iterator[Result]:
    if not (chromium := shutil.which("chromium")):
        return
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        page = browser.new_page()
        yield Result("that page: open", seconds(lambda: (page.goto(path.as_uri()), page.wait_for_selector("article"))))
        for name, action in ACTIONS.items():
            timed = f"const start = performance.now(); {action}; document.body.offsetHeight; performance.now() - start"
            yield Result(f"that page: {name}", page.evaluate(timed) / 1000)


def bootstrap(resamples: int, size: int = 2500) -> Result:
    """On synthetic scores and ratings, as many as THumB has."""
    generator = np.random.default_rng(0)
    x = generator.random(size)
    y = np.round(4 * x + generator.normal(size=size))
    weights = np.concatenate(list(weightings(list(map(str, range(size))), Resampling(resamples))))
    found = {}

    def ours() -> None:
        found["ours"] = coefficients(Variable.of(x), Variable.of(y), weights)

    def theirs() -> None:
        tests = stats.spearmanr, stats.pearsonr, stats.kendalltau, lambda a, b: stats.kendalltau(a, b, variant="c")
        samples = ((x.repeat(times), y.repeat(times)) for times in weights.astype(int))
        found["theirs"] = [[test(*sample).statistic for test in tests] for sample in samples]

    times = seconds(ours, repeats=3), seconds(theirs)
    remark = f"synthetic; largest difference {np.abs(found['ours'] - found['theirs']).max():.0e}"
    return Result(f"four correlations, {size:,} texts, {resamples:,} resamples", times[0], "SciPy", times[1], remark)
