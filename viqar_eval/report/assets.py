"""The list of assets as a table."""

from urllib.parse import urlsplit

from viqar_eval.evaluation.assets import Assets, AssetStatus
from viqar_eval.report.grid import Cell, Grid


def asset_grids(assets: Assets) -> list[Grid]:
    if not assets.assets:
        return []
    header = ["asset", "state", "for", "licence", "source", "size"]
    footnotes = [
        "Files from huggingface.co download on first use; the others with `viqar-eval assets fetch ASSET`.",
        f"The cache is {assets.cache}.",
    ]
    return [Grid(header, list(map(_row, assets.assets)), footnotes=footnotes, text_columns=len(header) - 1)]


def _row(asset: AssetStatus) -> list[Cell | str]:
    host = urlsplit(asset.source).hostname or asset.source
    return [Cell(asset.name, bold=True), asset.state, asset.used_by, asset.licence, host, _size(asset.megabytes)]


def _size(megabytes: int | None) -> str:
    return "" if megabytes is None else f"{megabytes} MB" if megabytes < 1000 else f"{megabytes / 1000:.1f} GB"
