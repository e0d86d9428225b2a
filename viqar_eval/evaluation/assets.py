"""`list_assets`, `fetch_assets` and `verify_assets`: the model files behind the metrics."""

from dataclasses import asdict, dataclass
from typing import Any

from viqar_eval.assets.cache import State, cache_folder
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.metrics.inventory import Asset, find_assets


@dataclass(frozen=True)
class AssetStatus:
    name: str
    state: State
    megabytes: int | None
    licence: str
    source: str
    used_by: str


@dataclass(frozen=True, repr=False)
class Assets(Tabular):
    assets: list[AssetStatus]
    cache: str

    def named(self, *states: State) -> list[str]:
        """The names of those in one of these states."""
        return [asset.name for asset in self.assets if asset.state in states]

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **asdict(self)}

    def to_records(self) -> list[dict[str, Any]]:
        return [asdict(asset) for asset in self.assets]


def list_assets(*names: str) -> Assets:
    """The size, licence, source and state of each asset. It uses no network, and compares only the files' sizes.

    Args:
        names: Assets, metrics, sets of metrics, `hf:MODEL` or TensorFlow Hub handles. By default, every asset.
    """
    return _status(find_assets(names))


def verify_assets(*names: str) -> Assets:
    """The same as `list_assets`, but it reads every file and compares its checksum."""
    return _status(find_assets(names), thorough=True)


def fetch_assets(*names: str) -> Assets:
    """Download what is absent or damaged. Nothing else in viqar-eval contacts a host other than the model hub.

    Raises `MissingError` if some asset cannot be had, once the others are in place.
    """
    if not names:
        raise InputError("name what to fetch: an asset, a metric, or a set such as paper or hub")
    assets, failures = find_assets(names), []
    for asset in assets:
        try:
            asset.files.fetch()
        except MissingError as error:
            failures.append(f"{asset.name}: {error}")
    if failures:
        raise MissingError("; ".join(failures))
    return _status(assets)


def _status(assets: list[Asset], thorough: bool = False) -> Assets:
    statuses = [
        AssetStatus(name, files.state(thorough), megabytes, licence, files.source, users.label)
        for name, files, users, megabytes, licence in assets
    ]
    return Assets(statuses, str(cache_folder()))
