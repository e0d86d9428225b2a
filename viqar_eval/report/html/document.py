"""One HTML file from a template, its styles, its scripts and their data."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from viqar_eval.files import StrPath, atomic_write
from viqar_eval.report.grid import printable

_DATA_OPENS = b'<script type="application/json" id="data">'


def render_page(name: str, scripts: Sequence[str], data: object, package: str = __package__, **context: Any) -> str:
    """Fill `NAME.html`, styled by `NAME.css`, from the `templates` folder of `package`.

    The scripts are joined into one module and find `data` under that name. The page's content security policy
    lets that module alone run, and lets nothing be fetched.
    """
    return b"".join(_parts(name, scripts, data, package, context)).decode()


def write_page(
    path: StrPath, name: str, scripts: Sequence[str], data: object, package: str = __package__, **context: Any
) -> None:
    """As `render_page`, without the copies that joining a large page takes."""
    with atomic_write(path) as stream:
        stream.writelines(_parts(name, scripts, data, package, context))


def _parts(name: str, scripts: Sequence[str], data: object, package: str, context: dict[str, Any]) -> list[bytes]:
    templates = _templates(package)
    script = _inline(package, "base.js", *scripts)
    page = templates.get_template(f"{name}.html").render(
        style=_inline(package, "base.css", *context.pop("styles", ()), f"{name}.css"),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **context,
    )
    before, opening, after = page.encode().partition(_DATA_OPENS)
    return [before, opening, msgspec.json.encode(data).replace(b"<", rb"\u003c"), after]  # No text can end its element.


@cache
def _loader(package: str) -> jinja2.BaseLoader:
    return jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])


@cache
def _templates(package: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=_loader(package), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["printable"] = printable
    return templates


def _inline(package: str, *files: str) -> Markup:
    return Markup("\n".join(_loader(package).get_source(_templates(package), file)[0] for file in files))
