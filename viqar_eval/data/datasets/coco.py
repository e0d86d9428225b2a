"""COCO's captions, in its annotation files or in Karpathy's split file. A caption is scored as a rationale."""

from collections import defaultdict
from dataclasses import replace

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table
from viqar_eval.data.values import as_text, convert


class Coco(Dataset):
    name = "coco"
    title = "COCO"
    summary = "An annotation file of captions; results may cover a part of it"
    marks = frozenset({"image_id", "caption"})
    keys = {"id": "image_id", "rationale": "caption"}
    image_folders = ("images", "val2014", "val2017")
    allows_subset = True

    def recognises(self, table: Table) -> bool:
        """A file of results has the same keys, but is a bare list."""
        is_wrapped = table.header is not None and ("id" in table.keys or "images" in table.header)
        return is_wrapped and super().recognises(table)

    def reshape(self, table: Table) -> Table:
        captions = defaultdict(list)
        for index, image in enumerate(convert(table, None, "image_id", as_text, table.column("image_id"))):
            captions[image].append(index)
        firsts = table.only([indices[0] for indices in captions.values()])
        records = [
            {"image_id": first.get("image_id"), "caption": [table.records[index].get("caption") for index in indices]}
            for first, indices in zip(firsts.records, captions.values(), strict=True)
        ]
        return replace(firsts, records=records, rows=None)


class Karpathy(Dataset):
    name = "karpathy"
    title = "Karpathy's split"
    summary = "dataset_coco.json or dataset_flickr30k.json; results may cover a part of it"
    marks = frozenset({"sentences", "imgid", "filename"})
    keys = {"id": "image_id", "rationale": "sentences", "image": "filename"}
    image_folders = ("images", "val2014")
    allows_subset = True

    def reshape(self, table: Table) -> Table:
        """Results name a COCO image by `cocoid`; `imgid` only counts the records."""
        return replace(
            table, records=[each | {"image_id": each.get("cocoid", each.get("imgid"))} for each in table.records]
        )
