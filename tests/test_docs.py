"""What the docs show on the example files runs, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("metrics/**/*.md"))]
RUNNABLE = ["scoring", "vcr-classify", "comparing", "gates", "report"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def beside_the_examples(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("name", [*RUNNABLE, "python"])
def test_commands_run(name, command):
    lines = "".join(blocks(ROOT / f"docs/{name}.md", "sh")).splitlines()
    assert lines
    for line in lines:
        command(*shlex.split(line)[1:])


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.filterwarnings("ignore:CIDEr of one item")
def test_python_runs():
    namespace = {}
    exec("".join(blocks(ROOT / "docs/python.md", "python")), namespace)
    assert namespace["rewards"].shape == (3,)


@pytest.mark.usefixtures("beside_the_examples")
def test_the_readme_shows_real_output(command):
    sessions = [part for block in blocks(ROOT / "README.md", "console") for part in block.split("$ viqar-eval ")[1:]]
    assert sessions
    for line, _, shown in (session.partition("\n") for session in sessions):
        assert shown.strip() in command(*shlex.split(line)).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
