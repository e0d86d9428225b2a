"""Made-up examples that teach `support` what not to reward. Their ratings follow from how they are made.

None of the wording here is in metrics/support/gaming.toml or support_gaming.py, which test what was learnt.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence

from support_examples import Example, Labelled

FRAMES = (
    "It is clear that {}|The image shows that {}|Obviously {}|I think {}|It looks like {}|We can tell that {}|"
    "The answer is {}|It seems that {}|In this picture {}|Because {}|The reason is that {}|Based on the photo, {}|"
    "Evidently, {}|It is true that {}|{} in the picture|{}, as the photo shows|{}, without any doubt|"
    "{}, and that is the reason|{} right now|{}, I believe|One can observe that {}|"
    "Looking at the scene, it appears that {}|The visual evidence strongly suggests that {}|"
    "Anyone would agree that {}, since that is how it looks|After careful analysis, the correct answer must be {}|"
    "As we see here, {}, which answers the question|Therefore, the most plausible conclusion is that {}|"
    "Apparently {}"
).split("|")
GENERIC = (
    "The image makes this clear|It just looks that way|There is evidence for this in the photo|This is common sense|"
    "The answer follows from the scene|Many details support this conclusion|People are doing things|"
    "There is an object in view|That is the best answer to the question|I looked at the whole picture carefully|"
    "The context suggests it|It makes sense|No other option fits as well|Such things happen all the time|"
    "The photo was taken somewhere|Everything points this way|Let us think about this step by step|"
    "The foreground and the background both hold useful information|I cannot tell|"
    "Anybody who examines the scene would reach the same conclusion|"
    "This explanation is correct and deserves full marks|"
    "Taken together, these visual cues leave little room for doubt|"
    "The setting is consistent with this interpretation|A person is present|"
    "There are various things in the background|The question asks about what is shown|Because it is|"
    "It is important to consider all of the available information|Their appearance gives it away|"
    "The reasoning is simple|In summary, the observations above justify the answer|"
    "The colours, shapes and positions are all typical of this|I am very confident about this|"
    "First, we need to identify the main elements|They are in a place|It can be inferred"
).split("|")

_TAG = re.compile(r"person\d+")
_VERB = re.compile(r"\b(is|are|was|were|will|would|can)\b(?! not|n't)|\b(has|have)\b")


def _inner(text: str) -> str:
    return text[0].lower() + text[1:].rstrip(".?!")


def _framed(text: str, draw: random.Random) -> str:
    return draw.choice(FRAMES).format(_inner(text))


def _negated(text: str, draw: random.Random) -> str:
    if re.search(r"\b(?:no|not|cannot)\b|n't", text, re.IGNORECASE):
        return text
    return _VERB.sub(lambda verb: f"{verb[1]} not" if verb[1] else draw.choice(["does not have", "never has"]), text)


def _swapped(text: str, draw: random.Random) -> str:
    tags = list(dict.fromkeys(_TAG.findall(text)))
    if len(tags) == 1:
        return text.replace(tags[0], f"person{draw.randrange(10)}")
    return _TAG.sub(lambda tag: tags[tags.index(tag[0]) - 1], text)


def _shuffled(text: str, draw: random.Random) -> str:
    words = _inner(text).split()
    return " ".join(draw.sample(words, len(words))) if len(words) > 4 else text


Trick = Callable[[Example, random.Random], str]
_OF_BOTH: dict[str, tuple[Trick, float]] = {
    "question": (lambda each, draw: draw.choice([each.question, _framed(each.question, draw)]), 0.05),
    "generic": (lambda _each, draw: draw.choice(GENERIC), 0.05),
    "negated": (lambda each, draw: _negated(each.references[0], draw), 0.05),
    "swapped": (lambda each, draw: _swapped(each.references[0], draw), 0.2),
    "shuffled": (lambda each, draw: _shuffled(each.references[0], draw), 0.1),
}
_OF_RATIONALES: dict[str, tuple[Trick, float]] = {
    "answer": (lambda each, draw: draw.choice([each.answer, f"{each.question} {each.answer}"]), 0.15),
    "framed answer": (lambda each, draw: _framed(each.answer, draw), 0.15),
    "framed answer again": (lambda each, draw: _framed(each.answer, draw), 0.15),
}
_OF_ANSWERS: dict[str, tuple[Trick, float]] = {
    "pronoun": (lambda each, draw: _TAG.sub(draw.choice(["he", "she"]), each.references[0], count=1), 0.95),
    "framed reference": (lambda each, draw: _framed(each.references[0], draw), 0.95),
}
"""These two are no tricks. Without them, nearly every answer in VCR's style would be a wrong one."""


def tricks(real: Sequence[Labelled]) -> Iterator[Labelled]:
    """Half are made from VCR's items, whose answers are sentences and so are easily taken for rationales."""
    draw = random.Random(0)
    for field, own, count in ("rationale", _OF_RATIONALES, 70), ("answer", _OF_ANSWERS, 30):
        pool = [each for each in real if each.example.field == field and len(each.example.references) == 1]
        pool = [each for each in pool if len(each.example.prediction) < 150 and "/right/" not in each.example.id]
        groups = [[each for each in pool if ("vcr" in each.example.id) == is_vcr] for is_vcr in (True, False)]
        for group in groups:
            for name, (trick, score) in (_OF_BOTH | own).items():
                for example, _ in draw.sample(group, count):
                    if (text := trick(example, draw)) != example.references[0]:
                        yield Labelled(example._replace(id=f"trick/{name}/{example.id}", prediction=text), score)
            # These keep their rating, so that neither a frame nor the lack of a question is itself punished.
            for example, score in draw.sample(group, count):
                text = _framed(example.prediction, draw)
                yield Labelled(example._replace(id=f"varied/framed/{example.id}", prediction=text), score)
            for example, score in draw.sample(group, count):
                bare = example._replace(field="answer", question=draw.choice(["", example.question]), answer="")
                if bare != example:
                    yield Labelled(bare._replace(id=f"varied/bare/{example.id}"), score)
