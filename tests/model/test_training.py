import json
import shutil
import subprocess
import sys
import typing
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from viqar_eval import InputError, score
from viqar_eval.generation import generate
from viqar_eval.model.config import Config
from viqar_eval.model.features.array_files import exclusively
from viqar_eval.model.network.generator import Generator
from viqar_eval.model.training import loop
from viqar_eval.model.training.setup import train


@pytest.fixture
def fit(tmp_path, demo, demo_features, tiny_settings, monkeypatch):
    monkeypatch.setattr("viqar_eval.model.network.decoding.MAX_WORDS", 14)

    def run(name="run", questions=demo.train, **options):
        return train(questions, demo_features, tmp_path / name, **tiny_settings | {"epochs": 2} | options)

    return run


def weights(folder, name="training.safetensors"):
    return load_file(folder / name)


@pytest.mark.parametrize(("stop", "saved"), [(SystemExit, 5), (KeyboardInterrupt, 6)])
def test_an_interrupted_run_ends_as_an_unbroken_one_does(tmp_path, fit, monkeypatch, stop, saved):
    fit = partial(fit, own_drafts=0.5, warm_epochs=1, draft_noise=0.1)
    unbroken = fit("unbroken", epochs=3)
    forward, calls = Generator.forward, []

    def forward_or_stop(*arguments):
        calls.append(arguments)
        if len(calls) == 7:  # In the second epoch, one step after a save.
            raise stop
        return forward(*arguments)

    monkeypatch.setattr(Generator, "forward", forward_or_stop)
    with pytest.raises(stop):
        fit(save_every=5)
    fit()
    assert fit(epochs=3) == unbroken
    assert len(calls) == 7 + (12 - saved)
    torch.testing.assert_close(weights(tmp_path / "run"), weights(tmp_path / "unbroken"), rtol=0, atol=0)


def test_two_processes_take_the_same_steps_as_one(tmp_path, demo, demo_features, tiny_settings, fit, monkeypatch):
    monkeypatch.undo()  # The two processes write sentences of any length.
    settings = {**tiny_settings, "epochs": 1, "dropout": 0, "batch_size": 11, "val_metric": "rouge-l"}
    alone = fit("alone", val=demo.val, device="cpu", **settings)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    arguments = [demo.train, "--val", demo.val, "--features", demo_features, "-o", tmp_path / "two", "--device=cpu"]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    command = [*launcher, "--nproc-per-node=2", "-m", "viqar_eval", "model", "train", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("keeps epoch 1") == 1
    assert json.loads((tmp_path / "two" / "history.json").read_text())["epochs"][0] == pytest.approx(
        alone.to_records()[0], rel=1e-4
    )
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "alone"), rtol=1e-3, atol=2e-3)


def test_the_kept_epoch_has_the_best_validation_score(tmp_path, demo, demo_features, fit):
    history = fit(val=demo.val, epochs=4, variant="refine-0", val_metric="rouge-l", learning_rate=0.1)
    predictions = generate(demo.val, tmp_path / "run", demo_features).to_records()
    best = max(epoch.score for epoch in history.epochs)
    assert score(predictions, demo.val, "rouge-l")["mean"]["rouge-l"].value == pytest.approx(best) and best > 0
    assert (tmp_path / "run" / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("variant", ["q+i+c", "q+c", "xqa-vqa", "vqa-e-refined"])
def test_mixed_precision_follows_float32(fit, variant):
    drafts = {} if variant == "xqa-vqa" else {"own_drafts": 0.5, "warm_epochs": 1}
    full, mixed = (
        fit(name, precision=name, variant=variant, dropout=0, **drafts).to_frame() for name in ("fp32", "bf16")
    )
    assert list(mixed["loss"]) == pytest.approx(list(full["loss"]), rel=0.02)
    assert mixed["loss"][1] < mixed["loss"][0] != full["loss"][0]


def test_the_classifier_learns_answers_that_need_the_image(tmp_path, demo, demo_features, fit):
    fit(variant="xqa-vqa", epochs=25, hidden=32, dropout=0, decay=1, components=8, batch_size=48)
    seen, shuffled = (
        score(
            generate(demo.train, tmp_path / "run", demo_features, shuffle_images=each).to_records(),
            demo.train,
            "exact-match",
        )
        for each in (False, True)
    )
    assert seen["answer"]["exact-match"].value > 0.8 > shuffled["answer"]["exact-match"].value


def test_the_classifier_starts_from_word_vectors(tmp_path, fit, write):
    vectors = str(write("glove.txt", "why 5 6\nwhere 7 8\n"))
    with pytest.raises(InputError, match="set embedding=2"):
        fit(variant="xqa-vqa", word_vectors=vectors)
    fit(variant="xqa-vqa", word_vectors=vectors, embedding=2, learning_rate=1e-9)
    assert [5, 6] in weights(tmp_path / "run")["embedding.weight"].tolist()


def test_a_folder_of_another_run_is_refused_and_kept(tmp_path, demo, demo_model, fit):
    shutil.copytree(demo_model, tmp_path / "run")
    with pytest.raises(InputError, match="holds a run with hidden=16, not 32"):
        fit(hidden=32)
    with pytest.raises(InputError, match="other training or validation questions"):
        fit(questions=demo.val, epochs=4)
    with exclusively(tmp_path / "run"), pytest.raises(InputError, match="another process"):
        fit()
    assert all(path.read_bytes() == (demo_model / path.name).read_bytes() for path in tmp_path.glob("run/*.*s"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden": 3}, "did you mean hidden"),
        ({"dropout": "high"}, "dropout"),
        ({"variant": "baseline", "refinements": 1}, "no refinement"),
        ({"loss_weights": "1,1"}, "loss_weights"),
        ({"variant": "refine-0", "loss_weights": "0,0,1,1"}, "no term"),
        ({"variant": "xqa-vqa", "loss_weights": "0,1,1,1"}, "no term"),
        ({"variant": "vqa-e-refined", "loss_weights": "0,0,0,1"}, "no term"),
        ({"variant": "vqa-baseline", "own_drafts": 1}, "own_drafts would have no effect"),
        ({"variant": "vqa-e", "stop_gradient": True}, "stop_gradient would have no effect"),
        ({"warm_epochs": 1}, "own_drafts is 0"),
        ({"explains": True}, "for the classifier"),
        ({"val_metric": "cidr"}, "no metric 'cidr'"),
    ],
)
def test_bad_settings_are_refused_before_the_folder_is_made(tmp_path, demo, fit, options, message):
    with pytest.raises(InputError, match=message):
        fit(val=demo.val, **options)
    assert not (tmp_path / "run").exists()


def test_questions_that_cannot_be_learnt_from(fit, write):
    record = {"id": 1, "image": "new.png", "question": "Why?", "answer": "so", "rationale": "it is"}
    with pytest.raises(InputError, match=r"lacks 1 image: new.png"):
        fit(questions=write("q.jsonl", [record]))
    with pytest.raises(InputError, match="line 2: id 2 has no rationale"):
        fit(questions=write("q.jsonl", [record, record | {"id": 2, "rationale": ""}]))


def test_an_empty_vocabulary_is_refused(fit):
    with pytest.raises(InputError, match="no word occurs min_count=999 times"):
        fit(min_count=999)


def test_a_model_that_reads_no_image_has_no_shuffled_control(tmp_path, demo, demo_features, fit):
    fit(variant="q+c", epochs=1)
    with pytest.raises(InputError, match="reads no image"):
        generate(demo.val, tmp_path / "run", demo_features, shuffle_images=True)


def test_a_deleted_model_is_written_again_if_the_state_has_its_epoch(tmp_path, demo, fit, monkeypatch):
    scores = iter([2, 1])
    monkeypatch.setattr("viqar_eval.model.training.setup._Validation.__call__", lambda *_: next(scores))
    fit, path = partial(fit, val=demo.val, variant="q"), tmp_path / "run" / "model.safetensors"
    fit(epochs=1)
    kept = load_file(path)
    path.unlink()
    fit(epochs=1)
    torch.testing.assert_close(load_file(path), kept, rtol=0, atol=0)
    fit(epochs=2)
    path.unlink()
    with pytest.raises(InputError, match=r"has lost model.safetensors, of epoch 1"):
        fit(epochs=2)


def test_a_finished_run_does_not_stand_in_for_fewer_epochs(tmp_path, demo_model, fit):
    shutil.copytree(demo_model, tmp_path / "run")
    with pytest.raises(InputError, match="holds a run of 4 epochs"):
        fit(epochs=2)


def test_a_folder_that_cannot_be_written_is_refused_before_the_questions_are_read(tmp_path, fit, write):
    write("file", "")
    with pytest.raises(InputError, match="cannot write"):
        fit("file/run", questions=tmp_path / "absent.jsonl")


def test_a_run_that_ran_out_of_memory_at_once_may_be_given_other_settings(fit, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"out of memory.*smaller batch_size"):
        patch.setattr(loop, "read_batch", lambda *_: torch.empty(2**60))
        fit()
    assert len(fit(batch_size=32, epochs=1).epochs) == 1


@pytest.mark.parametrize(("seconds", "saves"), [(1e9, 2), (0, 6)])
def test_the_state_is_saved_by_time(fit, monkeypatch, seconds, saves):
    written, write = [], loop.checkpoint.write
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", seconds)
    monkeypatch.setattr(loop.History, "draw", lambda *_: None)
    monkeypatch.setattr(loop.checkpoint, "write", lambda path, *rest: written.append(path.name) or write(path, *rest))
    fit(epochs=1)
    assert written.count("training.safetensors") == saves


def test_a_term_without_weight_teaches_nothing(tmp_path, fit):
    def output_layers():
        return [weights(tmp_path / "run")[f"network.decoders.{number}.output.weight"] for number in range(4)]

    fit(loss_weights="1, 0, .5, 1", epochs=1)
    before = output_layers()
    fit(loss_weights=(1, 0, 0.5, 1), epochs=2)
    assert list(map(torch.equal, before, output_layers())) == [False, True, False, False]


def test_a_checkpoint_has_the_permissions_of_other_files(demo_model):
    assert (demo_model / "model.safetensors").stat().st_mode == (demo_model / "history.json").stat().st_mode


@pytest.mark.parametrize("variant", ["vqa-e", "vqa-e-refined"])
def test_the_classifier_that_explains_learns_both_fields(tmp_path, demo, demo_features, fit, write, variant):
    lines = demo.train.read_text().splitlines()[3:8] * 16
    few = write("few.jsonl", [json.loads(line) | {"annot_id": n} for n, line in enumerate(lines)])
    fit(questions=few, variant=variant, epochs=24, hidden=32, dropout=0, decay=1, embedding=16)
    generated = generate(few, tmp_path / "run", demo_features, beam=2)
    assert len(generated.to_records(drafts=True)[0]["drafts"]) == (variant == "vqa-e-refined")
    run = score(generated.to_records(), few, "rouge-l")
    assert [run[field]["rouge-l"].value for field in ("answer", "rationale")] == pytest.approx([1, 1])


def test_an_editor_is_offered_every_setting():
    (offered,) = typing.get_args(typing.get_type_hints(train)["settings"])
    assert typing.get_type_hints(offered) == typing.get_type_hints(Config)
