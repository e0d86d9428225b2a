"""Scene graphs on disk: a Visual Genome folder, or one file in any of the formats."""

import os
import unicodedata
from itertools import product
from pathlib import Path

from viqar_eval.errors import InputError, first_few
from viqar_eval.files import StrPath
from viqar_eval.xqa.entries import UNNAMED, read_entries
from viqar_eval.xqa.graph import SceneGraph
from viqar_eval.xqa.graph_formats import parse_graph

_ANNOTATIONS = ("region_descriptions.json", "objects.json", "relationships.json")
_MERGED_ANNOTATIONS = "scene_graphs.json"
_SIZES = "image_data.json"
_IMAGE_FOLDERS = ("images", "VG_100K", "VG_100K_2", ".")
_IMAGE_SUFFIXES = (".jpg", ".png", ".jpeg")


class GraphFiles:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.folder = self.path if self.path.is_dir() else self.path.parent
        self.files = self._files_of_folder() if self.path.is_dir() else [self.path]
        self._entries = [read_entries(file) for file in self.files]

    def graph(self, image_id: str) -> SceneGraph:
        """What all the files say about one image. A file of one graph that names no image serves any."""
        keys = dict.fromkeys([*_spellings(image_id), UNNAMED])
        found = [each[key] for each in self._entries for key in keys if key in each]
        if not found:
            known = first_few(list(self._entries[0])) or "none"
            raise InputError(
                f"{self.path} has no scene graph for image {image_id!r} (it has {known}); "
                "the id is the image file's name, unless --image-id gives it"
            )
        if not all(isinstance(part, dict) for part in found):
            raise InputError(f"{self.path}: this is not a file of scene graphs")
        merged = {key: value for part in found for key, value in part.items()}
        return parse_graph(merged, f"{self.path}, image {image_id}" if image_id else str(self.path))

    def image_path(self, image_id: str) -> Path | None:
        """The image's file, where Visual Genome's and GQA's archives put it."""
        places = product(_IMAGE_FOLDERS, _spellings(image_id), _IMAGE_SUFFIXES)
        paths = (self.folder / folder / f"{stem}{suffix}" for folder, stem, suffix in places)
        return next(filter(os.path.isfile, paths), None)

    def _files_of_folder(self) -> list[Path]:
        def present(*names: str) -> list[Path]:
            return [self.folder / name for name in names if (self.folder / name).is_file()]

        regions, *structure = _ANNOTATIONS
        files = present(regions) + (present(*structure) or present(_MERGED_ANNOTATIONS))
        if not files:
            raise InputError(
                f"{self.path} holds none of Visual Genome's {', '.join(_ANNOTATIONS)} or {_MERGED_ANNOTATIONS}; "
                "unzip them there, or name one file of scene graphs"
            )
        return files + present(_SIZES)


def _spellings(image_id: str) -> list[str]:
    """A file that has been on a Mac may have its name's accents apart from their letters."""
    return list(dict.fromkeys([image_id, *(unicodedata.normalize(form, image_id) for form in ("NFC", "NFD"))]))
