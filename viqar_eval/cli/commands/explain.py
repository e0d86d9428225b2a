import signal
import time
from contextlib import suppress
from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.errors import counted
from viqar_eval.files import check_outputs

_SINGLE_ONLY = ("answer", "heatmap", "image_id", "caption")
_BATCH_ONLY = ("own_answers", "limit", "images", "dataset")
_EVIDENCE, _ATTENTION, _BATCH, _DEMO = "Evidence", "Attention", "Many questions", "The live demo"


@click.command(cls=options.HeadedCommand)
@click.argument("image", required=False)
@click.argument("question", required=False)
@click.option("--answer", help="The answer to explain.  [default: the model's own]")
@options.option(
    "--scene-graph",
    metavar="PATH",
    help="A Visual Genome folder, or a file in its format, GQA's or ours.  [default: built by the detector]",
    heading=_EVIDENCE,
)
@options.option(
    "--image-id", metavar="ID", help="Which graph to take.  [default: the image file's name]", heading=_EVIDENCE
)
@options.option(
    "--attention",
    metavar="SOURCE",
    help="hf:NAME, a folder from `model train`, or none for the language-only baseline.  "
    "[default: hf:HuggingFaceTB/SmolVLM-256M-Instruct]",
    heading=_ATTENTION,
)
@options.option(
    "--heatmap",
    metavar="FILE",
    help="Your own attention: .npy, .json or a greyscale picture, of any size.",
    heading=_ATTENTION,
)
@options.option("--caption", help="The image's caption, for a ViQAR checkpoint that reads one.", heading=_ATTENTION)
@options.choice(
    "--method",
    among=["auto", "regions", "graph"],
    help="Rank region descriptions, or describe objects and relations. auto takes regions where there are any.",
    heading=_EVIDENCE,
)
@options.option(
    "--top",
    type=int,
    metavar="N",
    help="How much evidence to give.  [default: 5 regions, or 10 terms]",
    heading=_EVIDENCE,
)
@options.option(
    "--language-model", metavar="NAME", help="Any causal model.  [default: openai-community/gpt2]", heading=_EVIDENCE
)
@options.choice(
    "--language-score",
    among=["relative", "plain"],
    help="A phrase's probability per token: relative to that without the question and answer, or plain.",
    heading=_EVIDENCE,
)
@options.option(
    "--detector",
    metavar="NAME",
    help="Used without a scene graph.  [default: facebook/detr-resnet-50]",
    heading=_EVIDENCE,
)
@options.option(
    "--batch", metavar="SOURCE", help="Explain every question of a Visual Genome folder or a file.", heading=_BATCH
)
@options.option(
    "--images", metavar="FOLDER", help="Where image names start.  [default: beside the file]", heading=_BATCH
)
@options.option("--dataset", metavar="NAME", help="Name the dataset; `datasets` lists them.", heading=_BATCH)
@options.option(
    "--own-answers", is_flag=True, default=None, help="Let the model answer every question.", heading=_BATCH
)
@options.option("--limit", type=int, metavar="N", help="Take only the first N questions.", heading=_BATCH)
@options.option(
    "--serve", is_flag=True, help="Serve a page on this computer, on which to ask about photographs.", heading=_DEMO
)
@options.option(
    "--port",
    type=int,
    metavar="N",
    help="The port to serve on.  [default: the first that is free from 7860 up]",
    heading=_DEMO,
)
@options.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    multiple=True,
    help="Write a picture (.png, .jpg), a page (.html) or predictions (.jsonl); can be repeated.",
    heading=options.OUTPUT,
)
@options.output_format
@options.device
def command(
    image: str | None,
    question: str | None,
    batch: str | None,
    serve: bool,
    outputs: tuple[str, ...],
    format_name: str,
    **rest: Any,
) -> None:
    """Answer a question about an image, and show the evidence.

    The phrases of a scene graph are ranked by a model's attention and by a language model, as in the XQA paper.
    IMAGE is a file, or the id of an image of the scene graph.

    \b
    Examples:
      viqar-eval explain photo.jpg "What room is this?" -o why.png
      viqar-eval explain images/4.jpg "What room is this?" --scene-graph .
      viqar-eval explain 3 "Where is this?" --answer "In an office" --scene-graph . --method graph
      viqar-eval explain --batch questions.jsonl --scene-graph visual_genome -o preds.jsonl
      viqar-eval explain --serve
    """
    chosen = options.given(rest)
    if serve:
        if image or batch or outputs or format_name != "table" or chosen.keys() & {*_SINGLE_ONLY, *_BATCH_ONLY}:
            raise click.UsageError("--serve takes its photographs and questions from its page, and writes no file")
        _serve(chosen)
        return
    if "port" in chosen:
        raise click.UsageError("--port needs --serve")
    if misplaced := [name for name in (_SINGLE_ONLY if batch else _BATCH_ONLY) if name in chosen]:
        advice = "is for one question; in a batch, give it in each record" if batch else "needs --batch"
        raise click.UsageError(f"--{misplaced[0].replace('_', '-')} {advice}")
    if batch and format_name != "table":
        raise click.UsageError("--format is for one question; a batch writes what the name after -o asks for")
    if batch and image is None:
        _explain_batch(batch, outputs, chosen)
    elif not batch and image is not None and question is not None:
        _explain_one(image, question, outputs, format_name, chosen)
    else:
        raise click.UsageError("give either IMAGE and QUESTION, or --batch SOURCE, or --serve")


def _explain_one(image: str, question: str, outputs: tuple[str, ...], format_name: str, chosen: Any) -> None:
    from viqar_eval.report.grid import printable
    from viqar_eval.xqa.explanation import kind_of

    kinds = [(path, kind_of(path, many=False)) for path in outputs]
    check_outputs(kinds, [image, chosen.get("scene_graph"), chosen.get("heatmap")])
    explanation = viqar_eval.explain(image, question, **chosen)
    for path in outputs:
        explanation.save(path)
    if format_name == "table":
        click.echo(click.style(printable(explanation.answer), bold=True))
        click.echo(f"{printable(explanation.rationale)}\n" if explanation.evidence else "There is no evidence.")
    output.show(explanation, format_name, lambda: [explanation.to_grid()] if explanation.evidence else [])
    output.say_notes(explanation.notes)


def _serve(chosen: Any) -> None:
    from viqar_eval.xqa.serving import serve_explainer

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a kill deletes the uploads too.
    with serve_explainer(**chosen) as address, suppress(KeyboardInterrupt):
        click.echo(f"open {address} in a browser; Ctrl+C stops it")
        while True:
            time.sleep(60)


def _explain_batch(source: str, outputs: tuple[str, ...], chosen: Any) -> None:
    if not outputs:
        raise click.UsageError("--batch needs somewhere to write, such as -o preds.jsonl")
    explanations = viqar_eval.explain_batch(source, output=outputs, **chosen)
    written = f"wrote {counted(len(explanations), 'explanation')} to {', '.join(outputs)}"
    output.say_notes([*explanations.notes, written])
    for failure in explanations.failures:
        output.say("error", str(failure))
    if explanations.failures:
        output.say("note", "mend those and run the same command again: only they will be explained")
        raise SystemExit(output.BAD_INPUT)
