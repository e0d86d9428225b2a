"""Where the original models of the ViQAR paper's metrics are published."""

import hashlib
import re

from viqar_eval.assets.digests import short
from viqar_eval.assets.downloads import Download, RemoteFile
from viqar_eval.assets.hub import HubRepository

HUB_PREFIX = "hf:"
"""Marks a hub model where a name could be something else."""

GLOVE_6B = HubRepository("stanfordnlp/glove", "glove.6B.zip")
GLOVE_840B = HubRepository("stanfordnlp/glove", "glove.840B.300d.zip")
GLOVE = {**{f"glove.6B.{width}d": GLOVE_6B for width in (50, 100, 200, 300)}, "glove.840B.300d": GLOVE_840B}
"""The archive that holds NAME.txt."""

_FAIR = "https://dl.fbaipublicfiles.com"


def _single(name: str, url: str) -> Download:
    return Download(name, name, (RemoteFile(url.rpartition("/")[2], url),))


CRAWL = _single("crawl-300d-2M", f"{_FAIR}/fasttext/vectors-english/crawl-300d-2M.vec.zip")
INFERSENT = {number: _single(f"infersent-{number}", f"{_FAIR}/infersent/infersent{number}.pkl") for number in (1, 2)}

# The mirror and the checksums are those that nlg-eval uses.
_SKIPTHOUGHT_MIRROR = "http://mirror.nubenum.de/www.cs.toronto.edu/~rkiros/models"
_SKIPTHOUGHT_SHA256 = {
    "dictionary.txt": "4dc5622978a30cddea8c975c871ea8b6382423efb107d27248ed7b6cfa490c7c",
    "uni_skip.npz": "7f40ff16ff5c54ce9b02bd1a3eb24db3e6adaf7712a7a714f160af3a158899c8",
    "bi_skip.npz": "8ab7965d2db5d146a907956d103badfa723b57e0acffb75e10198ba9f124edb0",
    "utable.npy": "790951d4b08e843e3bca0563570f4134ffd17b6bd4ab8d237d2e5ae15e4febb3",
    "btable.npy": "4a4ed9d7560bb87f91f241739a8f80d8f2ba787a871da96e1119e913ccd61c53",
}
SKIPTHOUGHT = Download(
    "skipthought",
    "skipthought",
    tuple(RemoteFile(name, f"{_SKIPTHOUGHT_MIRROR}/{name}", digest) for name, digest in _SKIPTHOUGHT_SHA256.items()),
)

USE_HANDLE = "https://tfhub.dev/google/universal-sentence-encoder/4"
SAVED_MODEL = "model"
"""The folder that a TensorFlow Hub model is unpacked into."""
_HANDLE = re.compile(r"https?://[\w.:-]+([/?]\S*)?", re.ASCII)


def is_handle(name: str) -> bool:
    return _HANDLE.fullmatch(name) is not None


def tensorflow_hub_model(handle: str) -> Download:
    """
    >>> model = tensorflow_hub_model(USE_HANDLE)
    >>> model.name, model.files[0].url
    ('use', 'https://tfhub.dev/google/universal-sentence-encoder/4?tf-hub-format=compressed')
    """
    url = f"{handle}{'&' if '?' in handle else '?'}tf-hub-format=compressed"
    folder_name = f"tensorflow-hub-{short(hashlib.sha256(handle.encode()).hexdigest())}"
    return Download(
        "use" if handle == USE_HANDLE else handle, folder_name, (RemoteFile(SAVED_MODEL, url, is_tar=True),)
    )
