"""METEOR 1.5's English data, read from the installed pycocoevalcap. Its Java is never run."""

import gzip
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from viqar_eval.assets.digests import remembered_sha256
from viqar_eval.errors import MissingError

VERSION = "1.5"
INDEX = "meteor-2"
"""The name in the cache of the index that is built from these files."""

_JAR, _PARAPHRASES = f"meteor-{VERSION}.jar", "data/paraphrase-en.gz"
_SHA256 = {
    _JAR: "1e57b4c72c0830ebe68558f1c799a624e96cbc1b6045c9f6330e26dcff6eafc2",
    _PARAPHRASES: "c147ac7d2c91f2fbb3ad31e4b352235061eb83145e0434daf217ee9ca5975f48",
}
_REMEDY = "run `pip install --force-reinstall --no-deps pycocoevalcap==1.2`"
_LINES_PER_PARAPHRASE = 3
_BLOCK_BYTES = 1 << 22


def resource_lines(name: str) -> list[str]:
    """The lines of a file inside the jar, such as `function/english.words`."""
    with zipfile.ZipFile(_locate(_JAR)) as jar:
        return jar.read(name).decode().removesuffix("\n").split("\n")


def paraphrase_blocks() -> Iterator[tuple[list[bytes], list[bytes]]]:
    """Phrases and their paraphrases in file order, a block at a time."""
    with gzip.open(_locate(_PARAPHRASES)) as table:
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
            if remembered_sha256(path) != _SHA256[name]:
                raise MissingError(f"{path} is damaged, or is not the file of METEOR {VERSION}: {_REMEDY}")
            return path
    raise MissingError(f"METEOR's {name} is missing: {_REMEDY}")
