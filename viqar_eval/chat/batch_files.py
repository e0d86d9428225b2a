"""OpenAI's batch files, in one folder: the requests that still lack a reply, and the output files that came back."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from viqar_eval.chat.prompts import ChatPrompt, Completion, failure, read_response, refused_parameters, request_body
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write

# OpenAI's limits for one file.
MAX_REQUESTS = 50_000
MAX_BYTES = 200_000_000

Record = TypeVar("Record")


class _Request(msgspec.Struct):
    custom_id: str


class _Response(msgspec.Struct):
    status_code: int = 200
    body: msgspec.Raw = msgspec.Raw(b"null")


class _Output(msgspec.Struct):
    custom_id: str
    response: _Response | None
    error: Any = None


class BatchFolder:
    """Requests go in its subfolder `requests`. Every JSON Lines file in the folder itself is an output file."""

    def __init__(self, folder: Path, model: str, max_tokens: int) -> None:
        self._folder, self._model, self._max_tokens = folder, model, max_tokens
        self._stem = re.sub(r"[^\w.-]", "_", model)  # A file may ask only one model.
        self._refused: set[str] = set()
        self.requests = folder / "requests"

    def complete(self, prompts: Mapping[str, ChatPrompt]) -> Iterator[tuple[str, Completion]]:
        """Whatever has come back. A request that was sent again has several."""
        for path in sorted(self._folder.glob("*.jsonl")):
            for output, _ in _lines(path, _Output, "output"):
                if output.custom_id in prompts:
                    yield output.custom_id, self._completion(output)

    def write(self, prompts: Mapping[str, ChatPrompt], answered: Collection[str]) -> None:
        """Add the prompts that are not answered to those that wait already, such as the other field's."""
        old = [path for path in sorted(self.requests.glob("*.jsonl")) if path.stem.rpartition("-")[0] == self._stem]
        waiting = (
            line for path in old for each, line in _lines(path, _Request, "input") if each.custom_id not in prompts
        )
        new = (self._line(key, prompt) for key, prompt in prompts.items() if key not in answered)
        # The old files are still being read, so the new ones get their names last.
        written = []
        for number, lines in enumerate(_in_files(chain(waiting, new)), 1):
            written.append(self.requests / f".{self._stem}-{number}.jsonl")
            with atomic_write(written[-1]) as stream:
                stream.writelines(lines)
        for path in old:
            path.unlink()
        for path in written:
            path.replace(path.with_name(path.name[1:]))

    def _completion(self, output: _Output) -> Completion:
        if output.response and output.response.status_code == 200:
            return read_response(output.response.body)
        said = str(output.error or (output.response and bytes(output.response.body).decode(errors="replace")))
        self._refused |= refused_parameters(said)
        return failure(f"the batch failed on it: {said}")

    def _line(self, key: str, prompt: ChatPrompt) -> bytes:
        body = request_body(self._model, prompt, self._max_tokens, self._refused)
        request = {"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": body}
        return msgspec.json.encode(request) + b"\n"


def _lines(path: Path, kind: type[Record], role: str) -> Iterator[tuple[Record, bytes]]:
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            try:
                if line.strip():
                    yield msgspec.json.decode(line, type=kind), line
            except ValueError as error:
                raise InputError(f"{path}, line {number}: it is not from a batch's {role} file ({error})") from error


def _in_files(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    held: list[bytes] = []
    size = 0
    for line in lines:
        if held and (len(held) == MAX_REQUESTS or size + len(line) > MAX_BYTES):
            yield held
            held, size = [], 0
        held.append(line)
        size += len(line)
    if held:
        yield held
