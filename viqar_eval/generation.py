"""`model generate`: predictions for a file of questions, from a checkpoint or from a language model."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack

import msgspec

from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.chat.answering import answer_questions, built_in_template, fill
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.images import ShownImage, count_gaps, image_notes, shown_images
from viqar_eval.chat.prompts import CUT, REFUSED, Completion, token_notes
from viqar_eval.data.image_folder import image_names
from viqar_eval.data.records import Item, are_labels
from viqar_eval.data.references import References, open_dataset, read_questions, read_references
from viqar_eval.data.replies import Reply, read_reply
from viqar_eval.data.tables import read_table, read_text
from viqar_eval.data.values import as_lines, convert, filtered
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, MissingError, counted
from viqar_eval.evaluation.results import Tabular
from viqar_eval.files import PREDICTIONS_FILE, StrPath, atomic_write, check_outputs
from viqar_eval.store import Store

if TYPE_CHECKING:
    from viqar_eval.model.generation import Generated

_IMAGE_KEY = re.compile(r"image|img|pic|photo", re.IGNORECASE)


class _Scope(NamedTuple):
    name: str
    was_written: bool = False
    is_finished: bool = False
    cut_at: int = 0
    """The limit on tokens, if some replies were cut there."""


_SCOPES = Store("generations", _Scope)


class ChatOptions(TypedDict, total=False):
    """For a language model. Each is the command-line option of the same name."""

    url: str
    """The address of the server that runs it."""
    batch: StrPath
    """A folder for OpenAI's batch files, in place of a server."""
    prompt: StrPath
    """A text file with `{question}`, and with `{options}` if it is to show them."""
    blind: bool
    """Show it no image."""
    key_env: str
    """The name of the environment variable that holds the server's key."""
    max_tokens: int
    """The limit on one reply, with any thinking."""
    concurrency: int
    """How many requests are open at once."""
    rate: float
    """The most requests in a minute."""
    timeout: float
    """The seconds to wait for one reply."""
    retries: int
    """How often to try a failed request again."""


@dataclass(frozen=True, eq=False, repr=False)
class GeneratedReplies(Tabular):
    records: list[dict[str, Any]]
    responses: dict[str, Reply]
    """By the question's id: the answer, the rationale and the option, as far as they can be read without references."""
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        """Predictions, as `score` takes them."""
        return self.records


def generate(
    questions: StrPath,
    model: StrPath,
    features: StrPath | None = None,
    output: StrPath | None = None,
    *,
    images: StrPath | None = None,
    where: Mapping[str, str] | None = None,
    dataset: str | None = None,
    beam: int = 1,
    protocol: Literal["coco", "nlg-eval"] = "coco",
    drafts: bool = False,
    attention: bool = False,
    shuffle_images: bool = False,
    device: str = "auto",
    **chat: Unpack[ChatOptions],
) -> "Generated | GeneratedReplies":
    """Answer each question and say why. The model is never shown an answer from the file.

    Args:
        questions: The file of a dataset, or of records with a `question` and an `image`.
        model: A folder of `train`, `hf:NAME` for a model from the hub, or a model's name with `url` or `batch`.
        features: A folder of `extract_features`; a language model reads the images instead.
        output: A predictions file to write.
        images: The folder that the image names start from.
        where: Keep only the questions with these values.
        dataset: The name of their dataset, if it is not to be recognised.
        beam: 1 is greedy search.
        protocol: The one that will score the texts: `nlg-eval` wants a space between all tokens, as VCR has.
        drafts: Also write the texts from before each refinement.
        attention: Also write each word's weights over the regions.
        shuffle_images: A control: give each question the regions of another image.
        device: Where the model runs.
        chat: See `ChatOptions`.
    """
    if protocol not in ("coco", "nlg-eval"):
        raise InputError(f"protocol must be coco or nlg-eval, not {protocol!r}")
    if unknown := chat.keys() - ChatOptions.__optional_keys__:
        raise TypeError(f"generate has no option {min(unknown)!r}")
    given: dict[str, Any] = {name: value for name, value in chat.items() if value is not None and value is not False}
    is_checkpoint = not (os.fspath(model).startswith(HUB_PREFIX) or given.keys() & {"url", "batch"})
    if is_checkpoint and given:
        raise InputError(f"{min(given)} is for a language model: give --url, --batch or --model hf:NAME")
    if not is_checkpoint and (beam != 1 or drafts or attention or shuffle_images):
        raise InputError("beam, drafts, attention and shuffle_images are for a checkpoint, not for a language model")
    check_outputs([(output, PREDICTIONS_FILE)], [questions, given.get("prompt")])

    if not is_checkpoint:
        asked, in_sentences = _chat_questions(questions, where, dataset)
        return _ask_chat_model(asked, in_sentences, os.fspath(model), output, images, protocol, device, **given)
    asked = read_questions(questions, where=where, dataset=dataset)
    if features is None:
        raise InputError(
            "give --features, the folder that `viqar-eval model features` made for these questions; "
            "or for a language model, the --url of its server"
        )
    from viqar_eval.model.generation import generate_with_checkpoint

    rendering = Rendering(natural=protocol == "coco")
    generated = generate_with_checkpoint(asked.items, model, features, beam, rendering, shuffle_images, device)
    _write(output, generated.to_records(drafts, attention))
    return generated


def _write(output: StrPath | None, records: list[dict[str, Any]]) -> None:
    if output:
        with atomic_write(output) as stream:
            stream.write(msgspec.json.Encoder().encode_lines(records))


def _chat_questions(source: StrPath, where: Mapping[str, str] | None, dataset: str | None) -> tuple[References, bool]:
    """Each question with any context that its dataset gives, and whether the answers will be scored as sentences."""
    table = read_table(source, "references")
    asked = replace(read_questions(table, where=where, dataset=dataset), source=source)
    if (key := asked.dataset.context) in asked.all_keys:
        kept = filtered(open_dataset(table, dataset)[1], where or {})
        contexts = convert(kept, None, key, as_lines, kept.column(key))
        items = [
            msgspec.structs.replace(item, question=f"{item.question}\nContext: {context}") if context else item
            for item, context in zip(asked.items, contexts, strict=True)
        ]
        asked = replace(asked, items=items)
    if asked.dataset.accuracies is None:
        with suppress(InputError):  # Answers that cannot be read are no reason not to ask the questions.
            answers = [item.answer for item in read_references(table, where=where, dataset=dataset).items]
            return asked, any(answers) and not are_labels(answers)
    return asked, False


def _ask_chat_model(
    asked: References,
    in_sentences: bool,
    name: str,
    output: StrPath | None,
    images: StrPath | None,
    protocol: str,
    device: str,
    prompt: StrPath | None = None,
    blind: bool = False,
    **options: Any,
) -> GeneratedReplies:
    model, template = ChatModel(name, **options), _read_template(prompt, asked.all_keys) if prompt else None
    is_lettered = asked.dataset.orders_options
    texts = [
        fill(template or built_in_template(item, asked.dataset, in_sentences), item, is_lettered)
        for item in asked.items
    ]
    shown = [None] * len(texts) if blind else _images(asked, texts, images)
    path = os.fsencode(os.path.realpath(output)) if output else None
    scope = _scope_of(path, model) if model.url else ""
    completions = answer_questions(model, asked.items, texts, shown, not template, device, scope)
    answered = [(item, each.text) for item, each in zip(asked.items, completions, strict=True) if not each.is_lost]
    if not answered:
        raise MissingError(f"no question got a reply: {completions[0].problem}")
    is_whole = len(answered) == len(completions)
    if output and not is_whole and len(answered) < _count_lines(output):
        raise MissingError(
            f"{next(_notes(completions))}. {output} has more replies, so it is left as it was; another -o gets these"
        )
    responses = {item.id: read_reply(text, item) for item, text in answered}
    _write(output, records := [_record(item, text, responses[item.id], protocol) for item, text in answered])
    if path and scope:
        is_cut = any(each.problem == CUT for each in completions)
        _SCOPES.put(path, _Scope(scope, True, is_whole, model.max_tokens * is_cut))

    notes = [*_notes(completions), *([] if blind else image_notes(*count_gaps(asked.items, shown).sum(axis=0)))]
    if asked.dataset.name == "a-okvqa" and "{options}" in (template or "{options}"):
        notes.append("the options were shown, so only choice-accuracy is fair; for direct answers give a --prompt")
    return GeneratedReplies(records, responses, notes)


def _scope_of(output: bytes | None, model: ChatModel) -> str:
    """Near checkpoints give many equal replies, which a sample cannot tell apart. So replies serve one output file.

    They stop serving it when it is deleted or moved away, and on the user's own server when it is finished,
    unless more tokens are now allowed for the replies that were cut.
    """
    new = _Scope(os.urandom(16).hex())
    if not output:
        return new.name
    scope = _SCOPES.get(output)
    if (
        not scope
        or (scope.was_written and not os.path.isfile(output))
        or (scope.is_finished and model.may_swap_weights and not 0 < scope.cut_at < model.max_tokens)
    ):
        _SCOPES.put(output, scope := new)
    return scope.name


def _count_lines(path: StrPath) -> int:
    return Path(path).read_bytes().count(b"\n") if os.path.isfile(path) else 0


def _read_template(path: StrPath, keys: Sequence[str]) -> str:
    if "{question}" not in (template := read_text(path).strip()):
        raise InputError(f"{path}: a prompt must have {{question}} where the question goes")
    if unfilled := [key for key in keys if key not in ("question", "options") and f"{{{key}}}" in template]:
        raise InputError(f"{path}: only {{question}} and {{options}} are filled in, and not {{{unfilled[0]}}}")
    return template


def _images(questions: References, texts: Sequence[str], folder: StrPath | None) -> list[ShownImage | None]:
    if not any(map(image_names, questions.items)) and (keys := list(filter(_IMAGE_KEY.search, questions.all_keys))):
        raise InputError(
            f"{questions.name}: {keys[0]!r} does not name image files; save the images, and put their names under "
            "'image', or give --blind to ask without them"
        )
    try:
        return shown_images(questions.items, texts, folder or questions.image_folder, Rendering())
    except InputError as error:
        raise InputError(f"{error}; --images names the folder, and --blind asks without images") from error


def _record(item: Item, text: str, reply: Reply, protocol: str) -> dict[str, Any]:
    if protocol == "coco":
        return {"id": item.written_id, "reply": text}
    answer, rationale = (" ".join(re.findall(r"\w+|\S", part)) for part in reply[:2])
    return {"id": item.written_id, "answer": answer, "rationale": rationale, "raw": text}


def _notes(completions: Sequence[Completion]) -> Iterator[str]:
    if lost := [each.problem for each in completions if each.is_lost]:
        what = counted(len(lost), "question has", "questions have")
        yield f"{what} no reply and no prediction; run this again to ask only for what is missing ({lost[0]})"
    problems = Counter(each.problem for each in completions)
    if problems[CUT]:
        yield f"{counted(problems[CUT], 'reply was', 'replies were')} cut short; run this again with more --max-tokens"
    if problems[REFUSED]:
        yield f"the model refused {counted(problems[REFUSED], 'question')}"
    read, written = sum(each.prompt_tokens for each in completions), sum(each.completion_tokens for each in completions)
    yield from token_notes(read, written)
