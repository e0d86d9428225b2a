"""What a model writes that is neither answer nor rationale: thinking, special tokens and markup."""

import re

_THINKING = re.compile(
    r"""[<\[◁] (?i:
        (?P<opens> (?:seed:)? (?:think|thinking|thought) [>\]▷]
                 | \|(?:begin_of_thought|start_thinking)\|> | \|channel\|>analysis )
      | / (?:seed:)? (?:think|thinking|thought) [>\]▷] | \|(?:end_of_thought|end_thinking)\|> | \|channel\|>final )""",
    re.VERBOSE,
)
_MODELS_TURN = re.compile(
    r"(?:^|(?<=[\s>]))(?:(?:ASSISTANT|Assistant):|assistant:|\[/INST\])|(?<![a-z] )\bassistant\n|(?<=[\n>])model\n"
)
_OTHERS_TURN = re.compile(
    r"(?:^|(?<=[\n>]))(?:(?:USER|User|Human|SYSTEM|System):|(?:user|system)\n|\[INST\])|^A chat between a"
)
"""LLaVA's system prompt opens with those last words."""
_PREAMBLE = re.compile(
    r"(?i)(?:(?:sure|certainly|of course|okay)[,.!] )?here(?:['’]s| is| are) (?!why|how)[^\n:(]{1,80}:\**\s*\n(?=\s*\S)"
    r"|(?:sure|certainly)! (?=\S)"
)
_SPECIAL_TOKEN = re.compile(
    r"""<(?i: (?: [|｜][^<>|｜\s]{1,40}[|｜] | start_of_turn ) > (?: (?:assistant|model) (?=\n|<|$) )?
            | (?: /?s | pad | [ebs]os | start | end | eot | end_of_turn | end_of_utterance | extra_id_\d+ ) > )
      | \[ (?:CLS|SEP|PAD|EOS|BOS) \]""",
    re.VERBOSE,
)
"""Not `<unk>`, which stands for a word that the model failed to write."""
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|textrm|mathrm|mathbf)\{([^{}]*)\}")
_PAIRS = ("$$", '""', "''", "``", "**", "__", "“”")


def may_need_cleaning(text: str) -> bool:
    return "<" in text or "[" in text or "◁" in text


def has_special_token(text: str) -> bool:
    return _SPECIAL_TOKEN.search(text) is not None


def own_turn(text: str) -> str:
    r"""The model's own part of a conversation: after the prompt that it repeats, and before a turn that it invents.

    >>> own_turn("USER: What is it? ASSISTANT: shower"), own_turn("shower\nHuman: write a poem")
    (' shower', 'shower\n')
    """
    if "<|begin_of_box|>" in text:
        text = text.replace("<|begin_of_box|>", "\\boxed{").replace("<|end_of_box|>", "}")
    opening = _SPECIAL_TOKEN.sub("\n", text[:80]).lstrip() if text[:1] in "<[" else text[:20]
    if _OTHERS_TURN.match(opening) or _MODELS_TURN.match(opening):
        text = text[max((turn.end() for turn in _MODELS_TURN.finditer(text)), default=0) :]
    if ("Human:" in text or "USER:" in text or "User:" in text or ">user" in text) and (
        turn := _OTHERS_TURN.search(text, 1)
    ):
        return text[: turn.start()]
    return text


def without_thinking(text: str) -> tuple[str, str]:
    """What a model said, and what it thought, both without special tokens.

    A chat template may open the thinking itself, so only its end need be there. Thinking that never ends was cut off.

    >>> without_thinking("it is wet</think> shower<|im_end|>"), without_thinking("<think>it is")
    (('shower', 'it is wet'), ('', ''))
    """
    if not may_need_cleaning(text):
        return text.strip(), ""
    said, thought, start, is_open = [], [], 0, False
    for mark in _THINKING.finditer(text):
        if not mark["opens"]:
            thought.append(text[start : mark.start()])
        elif not is_open:
            said.append(text[start : mark.start()])
        start, is_open = mark.end(), bool(mark["opens"])
    return _without_tokens(said if is_open else [*said, text[start:]]), _without_tokens(thought)


def without_preamble(text: str) -> str:
    r"""
    >>> without_preamble("Sure, here is a short caption:\n\nA man rides a horse.")
    'A man rides a horse.'
    """
    return text[match.end() :].lstrip() if (match := _PREAMBLE.match(text)) else text


def without_fence(text: str) -> str:
    r"""
    >>> without_fence("```text\nshower\n```")
    'shower'
    """
    inner, _, after = text.partition("\n")[2].partition("```")
    return text if after or not inner else inner.strip()


def tidy_answer(answer: str, is_label: bool) -> str:
    r"""Without the markup around it, and a label without its full stop.

    >>> tidy_answer('**"red".**', True), tidy_answer(r"$\text{U.S.}$", True), tidy_answer("He waves.", False)
    ('red', 'U.S.', 'He waves.')
    """
    answer = answer.replace("**", "").strip().rstrip(",;，。").removesuffix(" |")
    if "\\" in answer:
        answer = _LATEX_TEXT.sub(r"\1", answer).replace("\\(", "").replace("\\)", "").strip()
    if answer.count("}") > answer.count("{"):  # Its label stood inside the braces.
        answer = answer.strip("} $")
    for _ in range(2):
        bare = answer.removesuffix(".") if answer.count(".") == 1 or not answer[-2:-1].isalpha() else answer
        if len(bare) > 2 and bare[0] + bare[-1] in _PAIRS and bare[0] not in bare[1:-1]:
            answer = bare[1:-1].strip()
        elif is_label:
            answer = bare.rstrip()
    return answer


def tidy_rationale(rationale: str) -> str:
    """Without half of an emphasis that began or ended in its label."""
    rationale = rationale.strip()
    if (rationale.startswith("**") or rationale.endswith("**")) and rationale.count("**") % 2:
        return rationale[2:] if rationale.startswith("**") else rationale[:-2]
    return rationale


def _without_tokens(pieces: list[str]) -> str:
    parts = (
        part for piece in pieces for part in (_SPECIAL_TOKEN.split(piece) if may_need_cleaning(piece) else [piece])
    )
    return " ".join(filter(None, (part.strip(" ") for part in parts))).strip()
