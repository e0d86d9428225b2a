"""The datasets that are known exactly, a module each. Any other file gets the strict general reader."""

import pkgutil
from functools import cache
from importlib import import_module

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table
from viqar_eval.errors import InputError, did_you_mean


@cache
def known_datasets() -> dict[str, Dataset]:
    """By name. Defining a subclass of `Dataset` in this package is all it takes to add one."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {each.name: each for each in [*(kind() for kind in Dataset.__subclasses__()), Dataset()]}


def dataset_named(name: str) -> Dataset:
    """
    >>> dataset_named("AOKVQA").name
    'a-okvqa'
    """
    for each in (known := known_datasets()).values():
        if each.name.replace("-", "") == name.lower().replace("-", "").replace("_", ""):
            return each
    raise InputError(f"there is no dataset {name!r}{did_you_mean(name, known)}; `viqar-eval datasets` lists them")


def recognise(table: Table) -> Dataset:
    return next(each for each in known_datasets().values() if each.recognises(table))
