"""What the docs show on the example files runs, and their links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from mock_chat_server import text_of
from PIL import Image

import viqar_eval
from tests.study.studies import hand_in

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("metrics/**/*.md"))]
COMMANDS = ["scoring", "vcr-classify", "comparing", "report", "store", "replies", "python"]
SERVER = "http://localhost:8000/v1"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def beside_the_examples(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(command, beside_the_examples):
    """Runs a block of commands, and gives what the last one printed."""

    def run(block):
        for line in block.splitlines():
            arguments, _, file = line.partition(" > ")
            printed = command(*shlex.split(arguments)[1:]).stdout
            if file:
                Path(file).write_text(printed, "utf-8")
        return printed

    return run


def steps(name, server_url=SERVER):
    return [block.replace(SERVER, server_url) for block in blocks(ROOT / f"docs/{name}.md", "sh")]


def records(name):
    return [json.loads(line) for line in Path(f"examples/{name}.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_run(name, shell):
    assert steps(name)
    shell("".join(steps(name)))


@pytest.mark.usefixtures("beside_the_examples")
@pytest.mark.parametrize("name", ["python", "replies", "guides/training"])
def test_python_runs(name):
    assert "viqar_eval" in run_python(name)


def test_the_guide_to_a_served_model(shell, server):
    references = records("refs")
    replies = {item["question"]: each["reply"] for item, each in zip(references, records("replies"), strict=True)}
    server.reply = lambda body: next(reply for question, reply in replies.items() if question in text_of(body))
    shutil.copy("examples/refs.jsonl", "val.jsonl")
    Path("photos").mkdir()
    for item in references:
        Image.new("RGB", (16, 16)).save(f"photos/{item['image_id']}.jpg")

    shell("".join(steps("guides/served-model", server.url)))
    run, expected = viqar_eval.load_run("model.run"), viqar_eval.score("examples/replies.jsonl", "val.jsonl")
    assert run.to_flat_dict() == expected.to_flat_dict() and list(run.unread) == ["q20"]
    assert Path("report.html").exists()


def test_the_guide_to_a_table(shell):
    """Its recipe on real files is run by tests/report/test_table.py."""
    shell("".join(steps("guides/paper-table")))
    assert re.search(r"^New & .*222\.7.*\*", Path("results.tex").read_text("utf-8"), re.MULTILINE)


def test_the_guide_to_ci_then_fails_the_earlier_system(shell, command):
    shell("".join(steps("guides/ci")))
    command("score", "examples/baseline.jsonl", "examples/refs.jsonl", "-o", "new.run")
    command("check", "new.run", "baseline.run", exit_code=1)


@pytest.mark.filterwarnings("ignore:CIDEr of one item")
def test_the_guide_to_pycocoevalcap():
    page = run_python("guides/pycocoevalcap")
    assert page["scores"]["METEOR"] == pytest.approx(page["items"][0])


def test_the_guide_to_a_judge(shell, server):
    make, correlate, why = steps("guides/judge", server.url)
    shell(make)
    made_up = {"baseline": 2, "replies": 4, "ground truth": 5}
    hand_in(SimpleNamespace(key=Path("study/key.json")), lambda _, sample: [made_up[sample.system]] * 5)
    assert "explains-in-context" in shell(correlate) and Path("agreement.png").exists()
    assert "It shares" in shell(why)
    shell("".join(steps("correlate")))


def run_python(name):
    exec("".join(blocks(ROOT / f"docs/{name}.md", "python")), namespace := {"__name__": __name__})
    return namespace


@pytest.mark.usefixtures("beside_the_examples")
def test_the_trainer_example_trains_a_tiny_random_model(tmp_path):
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    page = run_python("guides/training")
    items = records("preds")[:6]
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
        printed = command(*shlex.split(line)).stdout
        assert all(part.strip() in printed for part in shown.split("...\n"))
    (reply,) = blocks(ROOT / "README.md", "json")
    assert json.loads(reply) in records("replies")


def test_the_api_reference_has_every_export():
    listed = re.findall(r"^::: viqar_eval\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(viqar_eval.__all__)


def test_help_puts_options_under_headings(command):
    sections = command("score", "--help").stdout.split("\n\n")
    assert [each.partition(":")[0] for each in sections if "  --pred-key" in each] == ["Reading the files"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
