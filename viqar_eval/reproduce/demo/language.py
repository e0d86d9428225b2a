"""What is said about a scene: questions with their options, region descriptions and a caption."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import NamedTuple

from viqar_eval.reproduce.demo.scenes import (
    COLOURS,
    FEATURES,
    GROUNDS,
    HORIZON,
    PLACES,
    SIZE,
    VEHICLES,
    WEATHERS,
    Box,
    Scene,
    Thing,
)

PERSON = "PERSON"
"""Becomes a VCR tag."""
OPTIONS = 4


_FACTS: dict[str, Collection[str]] = {
    "colour": COLOURS,
    "name": FEATURES,
    "vehicle": VEHICLES,
    "place": (*PLACES, "in the sky"),  # Never right, but there must be four options.
    "ground": GROUNDS,
    "weather": WEATHERS,
}
_VERBS = {"car": "drive", "boat": "sail", "bicycle": "pedal", "tractor": "chug"}


class _Template(NamedTuple):
    """The answer states the fact `asked`. The rationale also states `added`, which question and answer do not give."""

    kind: str
    wordings: tuple[str, ...]
    answer: str
    rationale: str
    asked: str
    added: str


_COLOUR = _Template(
    "what",
    ("What colour is the {name}?", "What is the colour of the {name}?"),
    "The {name} is {colour}.",
    "The {name} {place} has {colour} paint.",
    "colour",
    "place",
)
_NAME_BY_COLOUR = _Template(
    "what",
    ("What is the {colour} thing?",),
    "That is {a_name}.",
    "The {colour} {name} {place} has {feature}.",
    "name",
    "place",
)
_NAME_BY_PLACE = _Template(
    "what",
    ("What can PERSON see {place}?",),
    "That is {a_name}.",
    "The {colour} {name} has {feature}.",
    "name",
    "colour",
)
_PLACE = _Template(
    "where",
    ("Where is the {name}?", "Where will PERSON find the {name}?"),
    "The {name} is {place}.",
    "The {colour} {name} stands {place}.",
    "place",
    "colour",
)
_GROUND = _Template(
    "where",
    ("Where is PERSON?", "Where is PERSON spending the day?"),
    "PERSON is {ground_place}.",
    "The {vehicle} stands on {ground}.",
    "ground",
    "vehicle",
)
_WEATHER = _Template(
    "why",
    ("Why does PERSON want to leave?", "Why is PERSON unhappy?"),
    "PERSON is getting {feeling}.",
    "{sign} over the {ground}.",
    "weather",
    "ground",
)
_VEHICLE = _Template(
    "why",
    ("Why won't PERSON have to walk?", "Why is PERSON in no hurry?"),
    "PERSON can {verb} home.",
    "The {colour} {vehicle} is waiting.",
    "vehicle",
    "colour",
)


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    answers: list[str]
    rationales: list[str]
    """The right one comes first. The others differ only in facts, so that text alone cannot tell them apart."""
    evidence: Thing


def ask_about(scene: Scene, random: Random) -> list[Question]:
    """The colour of each thing, what one of them is, where one is, and three questions about the whole scene."""
    asked = [(_COLOUR, thing) for thing in scene.things]
    asked += [
        (each, random.choice(scene.things)) for each in (random.choice([_NAME_BY_COLOUR, _NAME_BY_PLACE]), _PLACE)
    ]
    asked += [(_GROUND, scene.ground), (_WEATHER, scene.weather), (_VEHICLE, scene.vehicle)]
    return [_question(template, scene, evidence, random) for template, evidence in asked]


def describe_regions(scene: Scene) -> list[tuple[str, Box, Thing | None]]:
    """Each phrase, its box, and the object that it is about."""
    regions: list[tuple[str, Box, Thing | None]] = [
        ("the sky is pale blue", (0, 0, SIZE, HORIZON), None),
        ("a flat horizon in the distance", (0, HORIZON - 4, SIZE, HORIZON + 4), None),
        ("a person standing outside", scene.person.box, scene.person),
        ("the person is wearing a grey shirt", scene.person.box, scene.person),
        (GROUNDS[scene.ground.name].description, scene.ground.box, scene.ground),
        (WEATHERS[scene.weather.name].description, scene.weather.box, scene.weather),
    ]
    for thing in scene.things:
        regions.append((_with_article(f"{thing.colour} {thing.name}"), thing.box, thing))
        regions.append((f"something with {FEATURES[thing.name]}", thing.box, thing))
    return regions


def caption(scene: Scene, random: Random) -> str:
    """It gives one fact away, and leaves the rest to the image."""
    thing = random.choice(scene.things)
    return random.choice(
        [
            f"A person {GROUNDS[scene.ground.name].place}.",
            f"A person under {WEATHERS[scene.weather.name].description}.",
            f"A person near {_with_article(f'{thing.colour} {thing.name}')}.",
        ]
    )


def _question(template: _Template, scene: Scene, evidence: Thing, random: Random) -> Question:
    thing = evidence if evidence.colour else scene.vehicle
    facts = {"colour": thing.colour, "name": thing.name, "place": thing.place, "vehicle": scene.vehicle.name}
    facts |= {"ground": scene.ground.name, "weather": scene.weather.name}

    def options(sentence: str, *varied: str) -> list[str]:
        variations = (
            facts | dict(zip(varied, values, strict=True)) for values in product(*map(_FACTS.__getitem__, varied))
        )
        wrong = random.sample([each for each in variations if each != facts], OPTIONS - 1)
        return [_spoken(sentence, each) for each in (facts, *wrong)]

    return Question(
        template.kind,
        _spoken(random.choice(template.wordings), facts),
        options(template.answer, template.asked),
        options(template.rationale, template.asked, template.added),
        evidence,
    )


def _spoken(sentence: str, facts: dict[str, str]) -> str:
    return sentence.format(
        **facts,
        **WEATHERS[facts["weather"]]._asdict(),
        a_name=_with_article(facts["name"]),
        feature=FEATURES[facts["name"]],
        ground_place=GROUNDS[facts["ground"]].place,
        verb=_VERBS[facts["vehicle"]],
    )


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
