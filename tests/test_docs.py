"""What the docs show on the example files runs, and their links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("metrics/**/*.md"))]
RUNNABLE = ["scoring", "vcr-classify", "comparing", "gates", "report", "table", "store", "replies"]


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
@pytest.mark.parametrize("name", ["python", "replies", "training"])
def test_python_runs(name):
    assert "viqar_eval" in run_python(name)


def run_python(name):
    exec("".join(blocks(ROOT / f"docs/{name}.md", "python")), namespace := {"__name__": __name__})
    return namespace


@pytest.mark.usefixtures("beside_the_examples")
def test_the_trainer_example_trains_a_tiny_random_model(tmp_path):
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    page = run_python("training")
    items = [json.loads(line) for line in Path("examples/preds.jsonl").read_text().splitlines()][:6]
    words = ["<pad>", "</s>", *sorted({word for item in items for word in item["rationale"].split()})]
    by_word = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<pad>"))
    by_word.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=by_word, pad_token="<pad>", eos_token="</s>")
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=len(words), **sizes))
    rows = [dict.fromkeys(("input_ids", "labels"), tokenizer(item["rationale"])["input_ids"]) for item in items]
    trainer = page["train"](model, tokenizer, rows, rows, [item["id"] for item in items], page["scorer"], tmp_path)
    scores = [entry["eval_rationale/cider"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert (len(scores), trainer.state.best_metric) == (2, max(scores))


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
