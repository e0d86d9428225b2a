"""One HTML file from a template, its styles, its scripts and their data."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from viqar_eval.report.grid import printable


def render_page(name: str, scripts: Sequence[str], data: object, package: str = __package__, **context: Any) -> str:
    """Fill `NAME.html`, styled by `NAME.css`, from the `templates` folder of `package`.

    The scripts are joined into one module and find `data` under that name. The page's content security policy
    lets that module alone run, and lets nothing be fetched.
    """
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable

    def inline(*files: str) -> Markup:
        return Markup("\n".join(loader.get_source(environment, file)[0] for file in files))

    script = inline("base.js", *scripts)
    return environment.get_template(f"{name}.html").render(
        style=inline("base.css", f"{name}.css"),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(msgspec.json.encode(data).replace(b"<", rb"\u003c").decode()),  # No text can end its element.
        **context,
    )
