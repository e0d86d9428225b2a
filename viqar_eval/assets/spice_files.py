"""SPICE's jars: its own, from the installed pycocoevalcap, and the two of Stanford CoreNLP 3.6.0."""

import zipfile
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

from viqar_eval.assets.downloads import Download, RemoteFile
from viqar_eval.assets.paths import local_path
from viqar_eval.errors import InputError

VERSION = "3.6.0"

# Stanford's own release on Maven Central, where a file never changes and the two jars come without the rest.
_RELEASE = f"https://repo.maven.apache.org/maven2/edu/stanford/nlp/stanford-corenlp/{VERSION}"
_SHA256 = {
    f"stanford-corenlp-{VERSION}.jar": "d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742",
    f"stanford-corenlp-{VERSION}-models.jar": "d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd",
}
CORENLP = Download(
    "spice",
    f"corenlp-{VERSION}",
    tuple(RemoteFile(name, f"{_RELEASE}/{name}", digest) for name, digest in _SHA256.items()),
)


def spice_jar() -> Path:
    """Its manifest names the libraries beside it."""
    return Path(str(distribution("pycocoevalcap").locate_file("pycocoevalcap/spice/spice-1.0.jar")))


def corenlp_jars(folder: str | None) -> tuple[Path, Path]:
    """The code and the models, in the user's folder or else in the cache."""
    found = CORENLP.require("corenlp=FOLDER") if folder is None else local_path(folder).absolute()
    code, models = (found / name for name in _SHA256)
    if not (zipfile.is_zipfile(models) and code.is_file() and _is_this_version(code, code.stat().st_mtime_ns)):
        raise InputError(
            f"{found} must hold {code.name} and {models.name}, whole and of that version; "
            "SPICE is defined by them, and `viqar-eval assets fetch spice` gets them"
        )
    return code, models


@lru_cache(maxsize=1)
def _is_this_version(jar: Path, _modified: int) -> bool:
    try:
        with zipfile.ZipFile(jar) as archive:
            return f"Implementation-Version: {VERSION}".encode() in archive.read("META-INF/MANIFEST.MF").splitlines()
    except (OSError, KeyError, zipfile.BadZipFile):
        return False
