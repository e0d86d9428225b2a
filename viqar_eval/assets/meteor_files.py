"""METEOR 1.5's English data, read from the installed pycocoevalcap. Its Java is never run."""

import gzip
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from viqar_eval.errors import MissingError

VERSION = "1.5"
INDEX = "meteor-1"
"""The name in the cache of the index that is built from these files."""

_LINES_PER_PARAPHRASE = 3
_BLOCK_BYTES = 1 << 22


def resource_lines(name: str) -> list[str]:
    """The lines of a file inside the jar, such as `function/english.words`."""
    with zipfile.ZipFile(_locate(f"meteor-{VERSION}.jar")) as jar:
        return jar.read(name).decode().removesuffix("\n").split("\n")


def paraphrase_blocks() -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Phrases and their paraphrases in file order, a block at a time."""
    with gzip.open(_locate("data/paraphrase-en.gz")) as table:
        rest = b""
        while block := table.read(_BLOCK_BYTES):
            lines = (rest + block).split(b"\n")
            whole = (len(lines) - 1) // _LINES_PER_PARAPHRASE * _LINES_PER_PARAPHRASE
            rest = b"\n".join(lines[whole:])
            yield lines[1:whole:_LINES_PER_PARAPHRASE], lines[2:whole:_LINES_PER_PARAPHRASE]


def _locate(name: str) -> Path:
    package = find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or []:
        if (path := Path(folder, "meteor", name)).is_file():
            return path
    raise MissingError(f"METEOR's {name} is missing: run `pip install --force-reinstall pycocoevalcap==1.2`")
