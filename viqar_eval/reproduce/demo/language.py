"""What is said about a scene: questions with their options, region descriptions and a caption."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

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
    return [
        *(_what_colour(thing, random) for thing in scene.things),
        *(ask(random.choice(scene.things), random) for ask in (_what_thing, _where_thing)),
        *(ask(scene, random) for ask in (_where_scene, _why_leave, _why_not_walk)),
    ]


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


def _what_colour(thing: Thing, random: Random) -> Question:
    colours = _among(thing.colour, COLOURS, random)
    return Question(
        "what",
        random.choice(["What colour is the {}?", "What is the colour of the {}?"]).format(thing.name),
        [f"The {thing.name} is {colour}." for colour in colours],
        [f"It is covered in {colour} paint." for colour in colours],
        thing,
    )


def _what_thing(thing: Thing, random: Random) -> Question:
    names = _among(thing.name, FEATURES, random)
    return Question(
        "what",
        random.choice([f"What is the {thing.colour} thing?", f"What can PERSON see {thing.place}?"]),
        [f"That is {_with_article(name)}." for name in names],
        [f"It has {FEATURES[name]}." for name in names],
        thing,
    )


def _where_thing(thing: Thing, random: Random) -> Question:
    places = _among(thing.place, [*PLACES, "in the sky"], random)
    return Question(
        "where",
        random.choice(["Where is the {}?", "Where will PERSON find the {}?"]).format(thing.name),
        [f"The {thing.name} is {place}." for place in places],
        [f"It stands {place}." for place in places],
        thing,
    )


def _where_scene(scene: Scene, random: Random) -> Question:
    grounds = _among(scene.ground.name, GROUNDS, random)
    return Question(
        "where",
        random.choice(["Where is PERSON?", "Where is PERSON spending the day?"]),
        [f"PERSON is {GROUNDS[ground].place}." for ground in grounds],
        [f"There is {ground} all around." for ground in grounds],
        scene.ground,
    )


def _why_leave(scene: Scene, random: Random) -> Question:
    weathers = [WEATHERS[name] for name in _among(scene.weather.name, WEATHERS, random)]
    return Question(
        "why",
        random.choice(["Why does PERSON want to leave?", "Why is PERSON unhappy?"]),
        [f"PERSON is getting {weather.feeling}." for weather in weathers],
        [f"{weather.sign}." for weather in weathers],
        scene.weather,
    )


def _why_not_walk(scene: Scene, random: Random) -> Question:
    verbs = {"car": "drive", "boat": "sail", "bicycle": "pedal", "tractor": "chug"}
    names = _among(scene.vehicle.name, VEHICLES, random)
    return Question(
        "why",
        random.choice(["Why won't PERSON have to walk?", "Why is PERSON in no hurry?"]),
        [f"PERSON can {verbs[name]} home." for name in names],
        [f"A {scene.vehicle.colour} {name} is waiting." for name in names],
        scene.vehicle,
    )


def _among(right: str, everything: Iterable[str], random: Random) -> list[str]:
    return [right, *random.sample([each for each in everything if each != right], OPTIONS - 1)]


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
