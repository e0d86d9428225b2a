"""Calls in a warm process: `score`, rewards, the adapters beside pycocoevalcap (which needs Java), and the cluster."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import Result, seconds, two_workers
from peer_coco import Bleu, Cider, Meteor, PTBTokenizer, Rouge, score_with_peer
from pycocotools.coco import COCO
from workloads import SIZES, Pairs, rationale_pairs, synthetic_pairs

import viqar_eval
from viqar_eval import interop
from viqar_eval.errors import counted

REWARD_BATCH = 320


def run(data: Path | None) -> Iterator[Result]:
    with contextlib.redirect_stdout(io.StringIO()):  # pycocoevalcap and pycocotools print.
        results = list(beside_pycocoevalcap(captions(data)))
    yield from results
    with two_workers() as address:
        for size in SIZES:
            pairs = rationale_pairs(data, size)
            for where, scheduler in {"": None, " on two Dask workers": address}.items():
                elapsed = seconds(partial(with_intervals, pairs, scheduler), 1 if size == SIZES[-1] else 5)
                yield Result(f"`score()`{where}, {counted(size, 'rationale')}", elapsed)


def with_intervals(pairs: Pairs, scheduler: str | None) -> object:
    return viqar_eval.score(*pairs, scheduler=scheduler).scores


def captions(data: Path | None) -> Pairs:
    """A thousand, with five references each."""
    if data is None:
        return synthetic_pairs(1000, references=5)
    scored = viqar_eval.score(data / "coco/res.json", data / "coco/gts.json", "exact-match")
    return scored.predictions["rationale"], [list(item.rationale) for item in scored.items]


def beside_pycocoevalcap(pairs: Pairs) -> Iterator[Result]:
    def beside(job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> Result:
        return Result(job, seconds(ours, 21), peer, seconds(theirs, 3))

    predictions, references = pairs
    res, gts = {n: [text] for n, text in enumerate(predictions)}, dict(enumerate(references))
    ids = range(REWARD_BATCH)
    rewards = partial(viqar_eval.Scorer(references, "cider"), predictions[:REWARD_BATCH], ids)
    theirs = partial(Cider().compute_score, *({n: side[n] for n in ids} for side in (gts, res)))
    yield beside("`Scorer`: CIDEr rewards for 320 texts", rewards, "`Cider`", theirs)

    meteor = Meteor()
    meteor.compute_score(gts, res)  # Its JVM takes ten seconds to start, on both cores.
    for peer in (Bleu(), Rouge(), Cider(), meteor):
        name = type(peer).__name__
        ours, theirs = (partial(each.compute_score, gts, res) for each in (getattr(interop, name)(), peer))
        yield beside(f"`interop.{name}`", ours, f"`{name}`" + ", its JVM warm" * (peer is meteor), theirs)

    truths, results = as_coco(gts), as_coco(res)
    ours, theirs = (partial(kind().tokenize, truths.imgToAnns) for kind in (interop.PTBTokenizer, PTBTokenizer))
    yield beside("`interop.PTBTokenizer`", ours, "`PTBTokenizer`", theirs)
    # Its COCOEvalCap cannot leave SPICE out, and nlg-eval has the same four scorers inside.
    ours, peer = interop.COCOEvalCap(truths, results).evaluate, "its four scorers, the JVM warm"
    yield beside("`interop.COCOEvalCap`", ours, f"its tokeniser and {peer}", partial(score_with_peer, *pairs, meteor))
    overlap, columns = interop.NLGEval(no_skipthoughts=True, no_glove=True), list(zip(*references, strict=False))
    theirs = partial(score_with_peer, predictions, list(zip(*columns, strict=True)), meteor, tokenise=False)
    yield beside("`interop.NLGEval`", partial(overlap.compute_metrics, columns, predictions), peer, theirs)


def as_coco(texts: dict[int, list[str]]) -> COCO:
    coco = COCO()
    captions = [{"image_id": image, "caption": text} for image, each in texts.items() for text in each]
    annotations = [caption | {"id": number} for number, caption in enumerate(captions)]
    coco.dataset = {"images": [{"id": image} for image in texts], "annotations": annotations}
    coco.createIndex()
    return coco
