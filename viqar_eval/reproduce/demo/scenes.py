"""What a synthetic scene holds: a landscape, something in the sky, a person, and three coloured things."""

from dataclasses import dataclass
from itertools import permutations
from random import Random
from typing import NamedTuple

SIZE = 128
"""Of a image's side, in pixels."""

Box = tuple[int, int, int, int]
"""Left, top, right, bottom."""


class Ground(NamedTuple):
    place: str
    description: str


class Weather(NamedTuple):
    feeling: str
    sign: str
    description: str


GROUNDS = {
    "sand": Ground("on a beach", "fine sand covering the ground"),
    "grass": Ground("in a park", "short grass covering the ground"),
    "pavement": Ground("in a town", "paving stones covering the ground"),
    "soil": Ground("on a farm", "ploughed soil covering the ground"),
}
WEATHERS = {
    "sun": Weather("too hot", "The sun is blazing", "the sun shining brightly"),
    "cloud": Weather("wet", "Rain is pouring from a cloud", "a cloud with rain falling"),
    "moon": Weather("sleepy", "The moon has come out", "a crescent moon"),
    "lightning": Weather("scared", "Lightning is flashing", "a flash of lightning"),
}
# Each kind of thing, with what tells it apart.
VEHICLES = {"car": "windows and tyres", "boat": "a sail", "bicycle": "thin spokes", "tractor": "one huge wheel"}
PROPS = {
    "ball": "a round shape",
    "tent": "sloping sides",
    "house": "a roof and a door",
    "flag": "a tall pole",
    "umbrella": "a curved handle",
    "crate": "crossed planks",
}
FEATURES = VEHICLES | PROPS
COLOURS = ("red", "blue", "green", "yellow", "purple", "orange")
PLACES = ("on the left", "in the middle", "on the right")

TRAINING_COLOURS = {name: (COLOURS * 3)[start : start + 3] for start, name in enumerate(FEATURES)}
"""In training, each kind of thing has three of the colours. A test scene gives it any of the six."""

HORIZON = 60


@dataclass(frozen=True)
class Thing:
    name: str
    box: Box
    colour: str = ""
    place: str = ""

    @property
    def is_unseen(self) -> bool:
        """Whether no training scene has this kind of thing in this colour."""
        return bool(self.colour) and self.colour not in TRAINING_COLOURS[self.name]


@dataclass(frozen=True)
class Scene:
    person: Thing
    ground: Thing
    weather: Thing
    things: tuple[Thing, ...]
    """From left to right; no two share a kind or a colour, and exactly one is a vehicle."""

    @property
    def objects(self) -> list[Thing]:
        """In the order that VCR's tags index."""
        return [self.person, self.ground, self.weather, *self.things]

    @property
    def vehicle(self) -> Thing:
        return next(thing for thing in self.things if thing.name in VEHICLES)


def random_scene(random: Random, is_training: bool) -> Scene:
    def square(left: range, top: range, sides: range) -> Box:
        x, y, side = random.choice(left), random.choice(top), random.choice(sides)
        return x, y, x + side, y + side

    names = [random.choice(list(VEHICLES)), *random.sample(list(PROPS), 2)]
    random.shuffle(names)
    colourings = [
        colours
        for colours in permutations(COLOURS, 3)
        if not is_training or all(colour in TRAINING_COLOURS[name] for name, colour in zip(names, colours, strict=True))
    ]
    things = tuple(
        Thing(name, square(range(42 * slot + 1, 42 * slot + 8), range(42, 52), range(30, 36)), colour, PLACES[slot])
        for slot, (name, colour) in enumerate(zip(names, random.choice(colourings), strict=True))
    )
    return Scene(
        Thing("person", square(range(2, 92), range(90, 94), range(30, 35))),
        Thing(random.choice(list(GROUNDS)), (0, 88, SIZE, SIZE)),
        Thing(random.choice(list(WEATHERS)), square(range(2, 92), range(1, 7), range(28, 35))),
        things,
    )
