"""A scene as an image."""

from random import Random

from PIL import Image, ImageDraw

from viqar_eval.reproduce.demo.scenes import HORIZON, SIZE, Scene, Thing

_SCALE = 3
"""Drawn larger and reduced, for smooth edges."""
_OWN, _INK = "own", "#222222"

_PAINTS = {
    "red": "#dd2222",
    "blue": "#2244dd",
    "green": "#11aa33",
    "yellow": "#f5e010",
    "purple": "#9922bb",
    "orange": "#ff8811",
}
# The colour of each ground, and the colour and direction of the marks on it.
_GROUNDS = {
    "sand": ("#e6d5a8", "#c4ad78", (1, 1)),
    "grass": ("#9cc48a", "#6d9c5e", (0, -4)),
    "pavement": ("#b0b0b4", "#808086", (9, 0)),
    "soil": ("#9a7a5c", "#6e523a", (7, -4)),
}

Stroke = tuple[str, tuple[int, ...], str]
"""A kind of shape, its points in hundredths of the thing's box, and its colour."""

_ICONS: dict[str, list[Stroke]] = {
    "person": [
        ("ellipse", (36, 0, 64, 28), "#d9a37c"),
        ("rectangle", (36, 28, 64, 66), "#444444"),
        ("line", (12, 56, 50, 32, 88, 56), "#444444"),
        ("line", (32, 100, 50, 60, 68, 100), _INK),
    ],
    "sun": [
        *(
            ("line", ends, "#ffc933")
            for ends in [(50, 0, 50, 100), (0, 50, 100, 50), (14, 14, 86, 86), (14, 86, 86, 14)]
        ),
        ("ellipse", (22, 22, 78, 78), "#ffd94d"),
    ],
    "cloud": [
        ("ellipse", (0, 22, 100, 60), "#77808c"),
        ("ellipse", (24, 0, 76, 50), "#77808c"),
        *(("line", (x, 68, x - 10, 98), "#4d6f99") for x in (28, 54, 80)),
    ],
    "moon": [("polygon", (66, 0, 30, 12, 12, 50, 30, 88, 66, 100, 46, 76, 40, 50, 46, 24), "#ffffff")],
    "lightning": [("polygon", (62, 0, 16, 56, 46, 56, 34, 100, 86, 38, 56, 38, 78, 0), "#3a3a55")],
    "car": [
        ("polygon", (0, 80, 0, 52, 18, 48, 28, 22, 72, 22, 82, 48, 100, 52, 100, 80), _OWN),
        *(("rectangle", (x, 30, x + 14, 48), "white") for x in (33, 54)),
        *(("ellipse", (x, 68, x + 26, 94), _INK) for x in (10, 64)),
    ],
    "boat": [
        ("polygon", (0, 68, 100, 68, 80, 100, 20, 100), _OWN),
        ("polygon", (48, 0, 48, 62, 92, 62), _OWN),
        ("polygon", (42, 14, 42, 62, 12, 62), "white"),
    ],
    "bicycle": [
        *(("ring", (x, 46, x + 46, 92), _OWN) for x in (0, 54)),
        ("line", (23, 69, 40, 30, 52, 69, 72, 30, 77, 69), _OWN),
        ("line", (28, 24, 48, 24), _INK),
        ("line", (72, 30, 68, 12, 86, 12), _INK),
    ],
    "tractor": [
        ("polygon", (10, 6, 54, 6, 54, 42, 100, 42, 100, 78, 10, 78), _OWN),
        ("line", (84, 42, 84, 14), _INK),
        ("ellipse", (0, 44, 56, 100), _INK),
        ("ellipse", (16, 60, 40, 84), "white"),
        ("ellipse", (74, 76, 98, 100), _INK),
    ],
    "ball": [("ellipse", (6, 6, 94, 94), _OWN), ("ellipse", (26, 22, 42, 38), "white")],
    "tent": [("polygon", (50, 4, 100, 96, 0, 96), _OWN), ("polygon", (50, 48, 64, 96, 36, 96), _INK)],
    "house": [
        ("rectangle", (12, 42, 88, 100), _OWN),
        ("polygon", (50, 0, 100, 42, 0, 42), "#554038"),
        ("rectangle", (40, 62, 60, 100), "white"),
    ],
    "flag": [("rectangle", (16, 2, 96, 52), _OWN), ("line", (14, 0, 14, 100), _INK)],
    "umbrella": [("dome", (0, 2, 100, 100), _OWN), ("line", (50, 50, 50, 90, 42, 98, 32, 88), _INK)],
    "crate": [("rectangle", (6, 6, 94, 94), _OWN), ("line", (6, 6, 94, 94), _INK), ("line", (6, 94, 94, 6), _INK)],
}


def draw_scene(scene: Scene, random: Random) -> Image.Image:
    side = SIZE * _SCALE
    image = Image.new("RGB", (side, side), (random.randint(170, 190), random.randint(200, 215), 235))
    pen = ImageDraw.Draw(image)
    earth, marks, (across, down) = _GROUNDS[scene.ground.name]
    pen.rectangle((0, HORIZON * _SCALE, side, side), earth)
    for _ in range(60):
        x, y = random.randrange(SIZE), random.randrange(HORIZON + 4, SIZE)
        pen.line([_SCALE * each for each in (x, y, x + across, y + down)], marks, _SCALE)
    for thing in (scene.weather, *scene.things, scene.person):
        _draw_thing(pen, thing)
    return image.reduce(_SCALE)


def _draw_thing(pen: ImageDraw.ImageDraw, thing: Thing) -> None:
    left, top, right, _ = thing.box
    unit = (right - left) / 100
    for shape, numbers, colour in _ICONS[thing.name]:
        points = [_SCALE * ((top if axis % 2 else left) + unit * each) for axis, each in enumerate(numbers)]
        paint = _PAINTS[thing.colour] if colour == _OWN else colour
        if shape == "line":
            pen.line(points, paint, 2 * _SCALE, joint="curve")
        elif shape == "ring":
            pen.ellipse(points, outline=paint, width=3 * _SCALE)
        elif shape == "dome":
            pen.pieslice(points, 180, 360, paint)
        else:
            getattr(pen, shape)(points, paint)
