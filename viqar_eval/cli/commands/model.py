import os
from functools import partial
from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.errors import InputError

_VARIANTS = [
    "q+i+c",
    "q+i",
    "q+c",
    "q",
    "refine-0",
    "refine-2",
    "baseline",
    "vqa-baseline",
    "xqa-vqa",
    "vqa-e",
    "vqa-e-refined",
]

_images = options.option(
    "--images",
    metavar="FOLDER",
    help="Where image names start.  [default: beside the questions]",
    heading=options.READING,
)
_where = options.pairs(
    "--where", metavar="KEY=VALUE", help="Keep only the questions with this value.", heading=options.READING
)
_for_checkpoint = partial(options.option, heading="A checkpoint")
_for_chat = partial(options.option, heading="A language model")
_language_model = options.together(
    _for_chat("--url", metavar="URL", help="The address of its server, such as http://localhost:8000/v1."),
    _for_chat("--batch", metavar="FOLDER", help="Write and read OpenAI's batch files here, in place of a server."),
    _for_chat("--prompt", metavar="FILE", help="Your own prompt, with {question} and perhaps {options}."),
    _for_chat("--blind", is_flag=True, default=None, help="Show a language model no image."),
    _for_chat("--max-tokens", type=int, metavar="N", help="The limit on one reply.  [default: 2048]"),
    _for_chat("--key-env", metavar="VARIABLE", help="The environment variable that holds the server's key."),
    _for_chat("--concurrency", type=int, metavar="N", help="How many requests are open at once.  [default: 16]"),
    _for_chat("--rate", type=float, metavar="N", help="The most requests in a minute."),
    _for_chat("--timeout", type=float, metavar="SECONDS", help="How long to wait for one reply.  [default: 300]"),
    _for_chat("--retries", type=int, metavar="N", help="How often to try a failed request again.  [default: 5]"),
)


@click.group()
def command() -> None:
    """Train the ViQAR model, or generate predictions with any model.

    \b
    Examples:
      viqar-eval model features train.jsonl dev.jsonl test.jsonl -o features --captions captions.jsonl
      viqar-eval model train train.jsonl --val dev.jsonl --features features -o run
      viqar-eval model generate test.jsonl --model run --features features -o preds.jsonl
    """


@command.command(cls=options.HeadedCommand)
@click.argument("questions", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FOLDER", required=True, help="Run again to finish it, or to add to it.")
@_images
@click.option(
    "--regions",
    type=click.Choice(["grid", "boxes", "none"]),
    help="7x7 cells, VCR's boxes, or no images.  [default: grid]",
)
@click.option("--backbone", metavar="NAME", help="A ResNet or RegNet.  [default: microsoft/resnet-50]")
@click.option("--stage", type=int, metavar="N", help="The backbone's last stage to run.  [default: 4]")
@click.option("--image-size", type=int, metavar="PIXELS", help="The side of its input.  [default: 224]")
@click.option("--bottom-up", metavar="PATH", help="Read regions from this TSV, or folder of TSV or .npz files.")
@click.option("--captions", metavar="FILE|hf:NAME", help="Captions by image, or a model to write them.")
@click.option("--text-encoder", metavar="NAME", help="A hub model.  [default: google-bert/bert-base-uncased]")
@_where
@options.dataset
@options.device
def features(**rest: Any) -> None:
    """Store region features, captions and BERT vectors.

    QUESTIONS are files of VCR, of Visual7W, or of records with an image and a question.
    """
    from viqar_eval.model.features.extraction import extract_features
    from viqar_eval.report.grid import printable

    click.echo(printable(repr(extract_features(**options.given(rest)))))


@command.command()
@click.argument("questions")
@click.option("--features", metavar="FOLDER", required=True, help="The output of `model features`.")
@click.option(
    "-o", "--output", metavar="FOLDER", required=True, help="For checkpoints and curves. Run again to resume."
)
@options.dataset
@click.option("--val", metavar="FILE", help="Questions that pick the best epoch; not those that you will score.")
@options.choice("--variant", among=_VARIANTS, help="A column of the paper's tables, or the XQA paper's classifier.")
@options.pairs("--set", "settings", metavar="KEY=VALUE", help="Change a setting, such as epochs=10 or hidden=512.")
@click.option(
    "--save-every", type=int, metavar="STEPS", help="Also saved after each epoch.  [default: every 20 minutes]"
)
@options.choice("--precision", among=["auto", "fp32", "bf16"], help="auto is mixed bf16 on a GPU that has it.")
@options.device
def train(settings: dict[str, Any], **rest: Any) -> None:
    """Train a model, or resume training.

    \b
    On several GPUs:
      torchrun --nproc-per-node 4 -m viqar_eval model train ...
    """
    from viqar_eval.model.config import configure
    from viqar_eval.model.training import setup
    from viqar_eval.report.grid import Cell, Grid

    configure(rest["variant"], **settings)  # Refuses a setting that has the name of an option.
    history = setup.train(**options.given(rest), **settings)
    if os.environ.get("RANK", "0") == "0":
        records = [options.given(record) for record in history.to_records()]
        rows = [
            [Cell(str(epoch), bold=epoch == history.best), *(Cell(f"{value:.3f}") for value in values)]
            for epoch, *values in (record.values() for record in records)
        ]
        output.show_grids([Grid(list(records[0]), rows, footnotes=[f"{rest['output']} keeps epoch {history.best}."])])


@command.command(cls=options.HeadedCommand)
@click.argument("source", metavar="QUESTIONS | IMAGE")
@click.argument("question", required=False)
@click.option("--model", metavar="FOLDER|hf:NAME|NAME", required=True, help="From `model train`, the hub or a server.")
@_for_checkpoint("--features", metavar="FOLDER", help="The output of `model features`.")
@click.option("-o", "--output", "output_path", metavar="FILE.jsonl", help="Where to write.  [default: standard output]")
@_for_checkpoint("--beam", type=int, default=1, metavar="N", help="The width of the search.  [default: 1, greedy]")
@_for_checkpoint("--caption", metavar="TEXT", help="The caption of the one IMAGE.")
@_for_checkpoint("--drafts", is_flag=True, help="Add the texts from before each refinement.")
@_for_checkpoint("--attention", is_flag=True, help="Add each word's weights over the regions.")
@_for_checkpoint("--shuffle-images", is_flag=True, help="A control: show each question another's image.")
@_language_model
@options.protocol
@_images
@_where
@options.dataset
@options.device
def generate(source: str, question: str | None, caption: str | None, output_path: str | None, **rest: Any) -> None:
    """Write predictions for a file of questions, or answer one.

    \b
    Examples:
      viqar-eval model generate val.jsonl --model run --features features --beam 3 -o preds.jsonl
      viqar-eval model generate photo.jpg "Why is she smiling?" --model run --caption "A woman with a cake."
      viqar-eval model generate val.jsonl --model hf:HuggingFaceTB/SmolVLM-256M-Instruct -o preds.jsonl
      viqar-eval model generate val.json --model NAME --url http://localhost:8000/v1 --images photos -o preds.jsonl
    """
    import json
    import mimetypes

    from viqar_eval.generation import ChatOptions, GeneratedReplies
    from viqar_eval.report.grid import printable

    extras = rest["drafts"], rest["attention"]
    if question is None:
        if (mimetypes.guess_type(source)[0] or "").startswith("image/"):
            raise InputError(f"{source} is an image: give a QUESTION after it, in quotes")
        if caption:
            raise InputError("--caption goes with one IMAGE and QUESTION; a file's captions go to `model features`")
        generated = viqar_eval.generate(source, output=output_path, **rest)
        records = generated.records if isinstance(generated, GeneratedReplies) else generated.to_records(*extras)
        for record in [] if output_path else records:
            click.echo(json.dumps(record))
        output.say_notes(generated.notes)
        return

    from viqar_eval.model.inference import ask

    if output_path or any(rest[name] for name in ("features", "shuffle_images", "images", "where", "dataset")):
        raise InputError(
            "-o, --features, --shuffle-images, --images, --where and --dataset go with a file of questions"
        )
    if rest["protocol"] == "nlg-eval":
        raise InputError("--protocol goes with a file of questions")
    if chat := [name for name in ChatOptions.__annotations__ if rest[name] is not None]:
        raise InputError(f"--{chat[0].replace('_', '-')} goes with a file of questions")
    response = ask(rest["model"], source, question, caption, beam=rest["beam"], device=rest["device"])
    texts = "\n".join(f"{name}: {printable(text)}" for name, text in response.to_record().items())
    click.echo(json.dumps(response.to_record(*extras)) if any(extras) else texts)
    output.say_notes(response.notes)
