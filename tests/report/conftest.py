import pytest

import viqar_eval
from tests.fixtures.browser import DESKTOP


@pytest.fixture(scope="session")
def runs(examples):
    return [viqar_eval.score(examples / f"{name}.jsonl", examples / "refs.jsonl") for name in ("baseline", "preds")]


@pytest.fixture
def report(tmp_path, open_page):
    def write_and_open(*runs, size=DESKTOP, **options):
        return open_page(viqar_eval.write_report(*runs, output=tmp_path / "report.html", **options).path, size)

    return write_and_open
