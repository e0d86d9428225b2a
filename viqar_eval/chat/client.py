"""Asking a language model many things, each of them once."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from viqar_eval import progress
from viqar_eval.assets.hub import HubModel, fetch_model
from viqar_eval.assets.paths import local_path
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.chat.batch_files import BatchFolder
from viqar_eval.chat.prompts import Arrivals, ChatPrompt, Check, Completion
from viqar_eval.chat.server import Server, ServerOptions
from viqar_eval.data.records import commonest
from viqar_eval.errors import InputError, MissingError, counted, require_extra
from viqar_eval.store import Store, content_digest, file_digest

REVISION = 1
"""Raised whenever the same prompt would reach a model in another form."""

_HOPELESS = 50
"""A run stops if so many replies fail before one can be used."""
_RECHECKED = 8
"""So many of each earlier run's replies are asked for again, to see whether a server still has the same weights."""
_STEADY_CHARACTERS = 250
"""A server's rounding depends on its batch, so the same weights may take another turn, but rarely within so many."""
_WAITING = Completion(problem="the batch holds no reply to it yet")


class _Stored(NamedTuple):
    run: bytes
    """Shared by the replies that were asked for together, and so came from the same weights."""
    completion: Completion


_store = Store("replies", _Stored)


@dataclass(frozen=True)
class ChatModel(ServerOptions):
    """A model on the server at `url`, in the batch files under `batch`, or from the hub as `hf:NAME`.

    Decoding is greedy where the model allows it.
    """

    model: str = ""
    batch: str | None = None
    """A folder for OpenAI's batch files."""
    max_tokens: int = 2048
    """The limit on one reply, with any thinking."""

    def __post_init__(self) -> None:
        if not self.model or [self.url, self.batch, self.is_from_hub or None].count(None) != 2:
            raise InputError(
                "name a model and one place where it runs: its name with the url of a server, its name with a folder "
                "for batch files, or hf:NAME alone to run it here"
            )
        if self.max_tokens < 1:
            raise InputError(f"max_tokens must be 1 or more, not {self.max_tokens}")
        self.check_server()

    @property
    def is_from_hub(self) -> bool:
        return self.model.startswith(HUB_PREFIX)

    def identity(self) -> str:
        """How a signature names the model."""
        return self._files().identity if self.is_from_hub else self.model

    def ask(
        self, prompts: Sequence[ChatPrompt], check: Check = lambda _text: None, device: str = "auto", scope: str = ""
    ) -> list[Completion]:
        """A completion for each prompt. One without a `problem` is stored as it arrives, for later calls.

        Args:
            prompts: Equal ones are asked once.
            check: Finds the problem in a reply that is whole but cannot be used.
            device: For a model from the hub.
            scope: Replies are reused only within it.
        """
        keys = self._keys(prompts)
        distinct = dict(zip(keys, prompts, strict=True))
        found = self._from_batch(distinct, check) if self.batch else self._from_model(distinct, check, device, scope)
        return [found[key] for key in keys]

    def _keys(self, prompts: Sequence[ChatPrompt]) -> list[str]:
        """The limit on tokens is no part of a key, since a reply that ended by itself does not depend on it."""
        identity, digest = self.identity(), cache(file_digest)
        return [
            content_digest((REVISION, identity, turns, image and (digest(image.path), image.marks), digits)).hex()[:32]
            for turns, image, digits in prompts
        ]

    def _from_model(
        self, prompts: Mapping[str, ChatPrompt], check: Check, device: str, scope: str
    ) -> dict[str, Completion]:
        place = self.url, scope  # Two servers may give one name to different models.
        stored = zip(prompts, _store.get_many((place, key) for key in prompts), strict=True)
        kept = {key: each for key, each in stored if each and not check(each.completion.text)}
        outdated = self._outdated_runs(kept, prompts) if kept and self.may_swap_weights else set()
        found = {key: each.completion for key, each in kept.items() if each.run not in outdated}
        pending = {key: prompt for key, prompt in prompts.items() if key not in found}
        if not pending:
            return found

        has_worked, run = bool(found), os.urandom(8)
        plan = f"Asking {self.model}{f' at {self.url}' * bool(self.url)}: {counted(len(pending), 'request')}"
        with (
            progress.task(plan + f" ({len(found):,} more in the store)" * bool(found)),
            progress.task("Replies", len(pending)) as advance,
            closing(self._complete(pending, device, has_worked)) as arrivals,
        ):
            for arrived in arrivals:
                found |= (new := {key: completion.checked(check) for key, completion in arrived})
                # One write for all that arrived during the last, so that a slow disk lets no backlog grow.
                usable = [((place, key), _Stored(run, each)) for key, each in new.items() if not each.problem]
                _store.put_many(usable)
                has_worked |= bool(usable)
                if not has_worked and len(found) >= _HOPELESS:
                    problem = commonest([str(each.problem) for each in found.values()])
                    raise InputError(f"none of the first {_HOPELESS} replies can be used: {problem}")
                advance(len(new))
        return found

    def _outdated_runs(self, kept: Mapping[str, _Stored], prompts: Mapping[str, ChatPrompt]) -> set[bytes]:
        """Those whose replies the server no longer gives.

        Only its replies can tell. vLLM's list of models has the time of the request and a path that training may
        overwrite, and the `system_fingerprint` of Ollama and of transformers is a constant.
        """
        runs = defaultdict(list)
        for key in sorted(kept):  # They are digests, so the first are a random sample.
            runs[kept[key].run].append(key)
        sample = {key: prompts[key] for keys in runs.values() for key in keys[:_RECHECKED]}
        with progress.task(
            f"Checking that {self.model} still gives its stored replies: {counted(len(sample), 'request')}"
        ):
            arrivals = Server(self, self.model, self.max_tokens, has_answered=False).complete(sample)
            texts = {key: (kept[key].completion.text, each.text) for arrived in arrivals for key, each in arrived}
        return {run for run, keys in runs.items() if _differ([texts[key] for key in keys[:_RECHECKED]])}

    def _complete(self, prompts: Mapping[str, ChatPrompt], device: str, has_worked: bool) -> Arrivals:
        if self.url:
            return Server(self, self.model, self.max_tokens, has_worked).complete(prompts)

        from viqar_eval.chat.hub_model import load_chat_model

        return load_chat_model(self._files(), device).complete(prompts, self.max_tokens)

    def _from_batch(self, prompts: Mapping[str, ChatPrompt], check: Check) -> dict[str, Completion]:
        """The folder holds the replies, so the store need not."""
        folder = BatchFolder(local_path(str(self.batch)), self.model, self.max_tokens)
        found: dict[str, Completion] = {}
        for key, completion in folder.complete(prompts):
            if key not in found or found[key].problem:
                found[key] = completion.checked(check)
        folder.write(prompts, {key for key, completion in found.items() if not completion.problem})
        if prompts and not found:
            raise MissingError(
                f"wrote {counted(len(prompts), 'request')} to {folder.requests}: run each file there as a batch, "
                f"put the output files in {self.batch}, and run this again"
            )
        return dict.fromkeys(prompts, _WAITING) | found

    def _files(self) -> HubModel:
        require_extra("neural", "torch", "transformers")
        return fetch_model(self.model.removeprefix(HUB_PREFIX))


def _differ(pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether old and new replies part ways too soon for rounding to be the cause."""
    shared = sum(len(os.path.commonprefix(pair)) for pair in pairs)  # noqa: RUF071
    return _STEADY_CHARACTERS * sum(old != new for old, new in pairs) > shared
