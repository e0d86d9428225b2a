"""The files of predictions that other tools write, each known exactly by its keys."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from viqar_eval.data import keys
from viqar_eval.data.tables import Table

_NO_REPLY = "Failed to obtain answer"
"""What VLMEvalKit writes in place of a reply that it did not get."""


class ResultFile(NamedTuple):
    name: str
    table: Table
    keys: dict[str, str]
    """The key of each meaning, or "" for none."""


def recognise_results(table: Table) -> ResultFile:
    has = set(table.keys).issuperset
    found = (read(table) for marks, read in _KINDS if has(marks))
    return next(filter(None, found), ResultFile("", table, {}))


def _lmms_eval(table: Table) -> ResultFile:
    """`doc_id` only counts the rows. Older versions also log the dataset's record, which has its real id."""
    inner = [f"doc.{key}" for key in doc] if isinstance(doc := table.records[0].get("doc"), dict) else []
    ids = [key for key in inner if keys.names_an_id(key.removeprefix("doc."))]
    ids.sort(key=lambda key: not keys.names_an_item(key.removeprefix("doc.")))
    question = next(filter(table.has, ("doc.question", "input")), "")
    return ResultFile("lmms-eval's log", table, {"id": [*ids, ""][0], "text": "filtered_resps", "question": question})


def _vlmevalkit(table: Table) -> ResultFile | None:
    if any(map(keys.names_an_item, table.keys)):
        return None
    records = [
        each | {"prediction": ""} if _NO_REPLY in str(each.get("prediction")) else each for each in table.records
    ]
    return ResultFile("VLMEvalKit's sheet", replace(table, records=records), {"text": "prediction"})


def _llava(table: Table) -> ResultFile:
    """`answer_id` is random. For TextVQA and MME, `question_id` names the image, which has several questions."""
    ids, prompts = (list(map(str, table.column(key))) for key in ("question_id", "prompt"))
    if len(set(ids)) == len(set(zip(ids, prompts, strict=True))):
        return ResultFile("", table, {"question": "prompt"})
    unused = ("question_id", "answer_id")
    records = [{key: value for key, value in each.items() if key not in unused} for each in table.records]
    return ResultFile("", replace(table, records=records), {"question": "prompt"})


def _openai_batch(table: Table) -> ResultFile | None:
    """A request that failed has no body, and so an empty reply."""
    if not any(isinstance(each.get("response") or each.get("error"), dict) for each in table.records):
        return None
    # vLLM's batches had no `body`, and the older endpoint has no message.
    paths = [f"response.{body}choices.0.{text}" for body in ("body.", "") for text in ("message.content", "text")]
    columns = [*map(table.column, paths), map(_output_text, table.column("response.body.output"))]
    records = [
        {"custom_id": record.get("custom_id"), "content": next(filter(None, texts), "")}
        for record, *texts in zip(table.records, *columns, strict=True)
    ]
    return ResultFile("OpenAI's batch output", replace(table, records=records), {"id": "custom_id", "text": "content"})


def _output_text(output: Any) -> Any:
    """From the Responses API, where the message may follow items of reasoning."""
    entries = output if isinstance(output, list) else []
    messages = [each for each in entries if isinstance(each, dict) and each.get("type") == "message"]
    return {"role": "assistant", **messages[-1]} if messages else None


def _aokvqa(table: Table) -> ResultFile:
    """Either key may be absent from the whole file."""
    answer = "direct_answer" if "direct_answer" in table.keys else "multiple_choice"
    return ResultFile("A-OKVQA's format", table, {"answer": answer, "choice": "multiple_choice"})


def _explanations(table: Table) -> ResultFile:
    """Ours. An answer that `explain` was given is not a prediction."""
    is_given = any(record.get("answer_source") == "input" for record in table.records)
    return ResultFile("explain's output", table, {"answer": "" if is_given else "answer", "rationale": "rationale"})


def _with_drafts(table: Table) -> ResultFile:
    """Ours, from the reference model."""
    return ResultFile("", table, {"answer": "answer", "rationale": "rationale"})


def _generations(table: Table) -> ResultFile:
    """The raw reply is read afresh, so that it follows today's rules and the user's own."""
    return ResultFile("", table, {"text": "reply"})


_KINDS: tuple[tuple[tuple[str, ...], Callable[[Table], ResultFile | None]], ...] = (
    (("doc_id", "filtered_resps"), _lmms_eval),
    (("index", "question", "prediction"), _vlmevalkit),
    (("question_id", "prompt", "text", "answer_id"), _llava),
    (("custom_id", "response"), _openai_batch),
    (("multiple_choice",), _aokvqa),
    (("evidence", "answer_source", "rationale"), _explanations),
    (("answer", "rationale", "drafts"), _with_drafts),
    (("id", "reply"), _generations),
)
