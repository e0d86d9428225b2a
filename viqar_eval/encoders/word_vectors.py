"""What `vectors=` can name: published vectors, a file, or `hf:MODEL`."""

from functools import cache
from urllib.parse import quote

from viqar_eval.assets import hub, sources
from viqar_eval.assets.digests import digest_of
from viqar_eval.assets.paths import local_path
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.token_table import load_token_table
from viqar_eval.encoders.vector_files import VectorFile, read_vectors
from viqar_eval.encoders.word_table import WordTable, WordVectors
from viqar_eval.errors import MissingError, did_you_mean

_REMEDY = "vectors= takes a GloVe, word2vec or fastText file"


def load_word_vectors(name: str) -> WordVectors:
    if name.startswith(sources.HUB_PREFIX):
        return load_token_table(hub.fetch_model(name.removeprefix(sources.HUB_PREFIX)))
    return load_word_table(name)


def load_word_table(name: str) -> WordTable:
    file = _locate(name)
    with reading(name, _REMEDY):
        return _convert(file, digest_of(file.path))


@cache
def _convert(file: VectorFile, digest: str) -> WordTable:
    key = f"{digest}-{quote(file.member, safe='')}" if file.member else digest
    return WordTable.converted(key, lambda: read_vectors(file), file.member or file.path.name)


def _locate(name: str) -> VectorFile:
    if archive := sources.GLOVE.get(name):
        assert archive.filename
        try:
            folder, _ = archive.require()
        except MissingError as error:
            raise MissingError(f"{error}, as vectors=FOLDER/{archive.filename}/{name}.txt") from error
        return VectorFile(folder / archive.filename, f"{name}.txt")
    if name == sources.CRAWL.name:
        return VectorFile(sources.CRAWL.require("vectors=FILE") / sources.CRAWL.files[0].name)
    path = local_path(name)
    if path.is_file():
        return VectorFile(path)
    for parent in path.parents:
        if parent.suffix.lower() == ".zip" and parent.is_file():
            return VectorFile(parent, path.relative_to(parent).as_posix())
    if path.is_dir():
        raise MissingError(f"{name} is a folder: {_REMEDY}, or hf:FOLDER for a transformer's token table")
    hint = did_you_mean(name, [*sources.GLOVE, sources.CRAWL.name])
    raise MissingError(f"there is no file {name}{hint}: {_REMEDY}")
