"""A language model as the system under test: it answers each question, and says why."""

import re
from collections.abc import Sequence

import msgspec

from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.images import MARKS_LEGEND, ShownImage
from viqar_eval.chat.prompts import ChatPrompt, Completion
from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.records import Item
from viqar_eval.data.replies import read_reply
from viqar_eval.data.replies.reader import letter_of

FOLLOW_UP = "Describe in one short sentence what you see in the image that shows it."
"""Asked why, a small model writes either one word or a page."""

# In prose, since a small model copies a form that it is to fill in.
_FORM = 'Answer with {answer}. Then, on a new line that starts with "Rationale:", say why in one sentence.'
_GENERAL = Dataset()
_PLACEHOLDER = re.compile(r"\{(question|options)\}")


def built_in_template(item: Item, dataset: Dataset = _GENERAL, in_sentences: bool = False) -> str:
    """VCR's options are not shown, since its task here is to write the answer."""
    if dataset.name == "e-snli-ve":
        task = "Statement: {question}\nDoes the image entail the statement, contradict it, or leave it open?"
        answer = "entailment, contradiction or neutral"
    elif item.objects:
        task, answer = "{question}", "one sentence, which calls people by their tags"
    elif "answer" in item.choices:
        task = "{question}\n{options}"
        answer = "the letter of the right option" if dataset.orders_options else "the right option, word for word"
    else:
        task, answer = "{question}", "one sentence" if in_sentences else "a word or a short phrase"
    return f"{task}\n{_FORM.format(answer=answer)}"


def fill(template: str, item: Item, is_lettered: bool = True) -> str:
    """Other braces in the template, and any in the item's texts, stay as they are.

    >>> fill('{question} Reply as {"answer": ...}', Item("q1", question="What does {options} mean?"))
    'What does {options} mean? Reply as {"answer": ...}'
    """

    def value(found: re.Match[str]) -> str:
        if found[1] == "question":
            return item.question
        options = item.choices["answer"].options if "answer" in item.choices else ()
        return "\n".join(f"{letter_of(n)}. {text}" if is_lettered else f"- {text}" for n, text in enumerate(options))

    return _PLACEHOLDER.sub(value, template)


def answer_questions(
    model: ChatModel,
    items: Sequence[Item],
    texts: Sequence[str],
    images: Sequence[ShownImage | None],
    follows_up: bool,
    device: str = "auto",
    scope: str = "",
) -> list[Completion]:
    """Ask each item's text. Small models ignore the form, so one that gives no reason may be asked for it next."""
    prompts = [
        ChatPrompt((f"{MARKS_LEGEND}\n{text}" if image and image.marks else text,), image)
        for text, image in zip(texts, images, strict=True)
    ]
    completions = model.ask(prompts, device=device, scope=scope)
    second = {
        index: prompt._replace(turns=(*prompt.turns, first.text, FOLLOW_UP))
        for index, (item, prompt, first) in enumerate(zip(items, prompts, completions, strict=True))
        if follows_up and first.text and not first.problem and not read_reply(first.text, item).rationale
    }
    for index, reason in zip(second, model.ask(list(second.values()), device=device, scope=scope), strict=True):
        first = completions[index]
        completions[index] = msgspec.structs.replace(
            reason,
            text=f"{first.text}\nRationale: {reason.text}",
            prompt_tokens=first.prompt_tokens + reason.prompt_tokens,
            completion_tokens=first.completion_tokens + reason.completion_tokens,
        )
    return completions
