from itertools import chain

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval.encoders.device import in_batches, move, pick_device
from viqar_eval.encoders.memo import Memo
from viqar_eval.errors import InputError


def pretend(monkeypatch, cuda, mps):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)


@pytest.mark.parametrize(("cuda", "mps", "expected"), [(2, True, "cuda"), (0, True, "mps"), (0, False, "cpu")])
def test_auto_takes_the_best_device_present(cuda, mps, expected, monkeypatch):
    pretend(monkeypatch, cuda, mps)
    assert pick_device("auto").type == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [("cuda:1", "no device cuda:1"), ("mps", "no device mps"), ("gpu", "must be auto"), ("cuda:-1", "must be auto")],
)
def test_a_wrong_device_is_named(name, message, monkeypatch):
    pretend(monkeypatch, cuda=1, mps=False)
    with pytest.raises(InputError, match=message):
        pick_device(name)


@given(st.lists(st.integers(1, 20)), st.integers(1, 200), st.integers(20, 100))
def test_every_item_is_done_once_and_in_order_whatever_the_memory(costs, size, memory):
    def work(batch):
        if sum(batch) > memory:
            raise torch.OutOfMemoryError
        return batch

    batches = list(in_batches(work, costs, size, cost=int))
    assert list(chain(*batches)) == costs
    assert all(sum(batch) <= size or len(batch) == 1 for batch in batches)


@pytest.mark.parametrize("allocate", [torch.empty, np.empty], ids=["torch", "numpy"])
def test_the_batch_is_halved_when_an_allocation_really_fails(allocate):
    tried = []

    def work(batch):
        tried.append(len(batch))
        return allocate(2**55 if len(batch) > 2 else 1)

    list(in_batches(work, range(8), size=8))
    assert tried == [8, 4, 2, 2, 2, 2]
    with pytest.raises(InputError, match="even with a batch of one"):
        list(in_batches(lambda _batch: allocate(2**55), range(8), size=8))


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="must match"):
        list(in_batches(lambda _batch: torch.ones(2) + torch.ones(3), range(8), size=8))


def test_a_model_that_does_not_fit():
    class Huge(torch.nn.Module):
        def to(self, device):
            raise torch.OutOfMemoryError

    with pytest.raises(InputError, match="does not fit"):
        move(Huge(), torch.device("cuda"))


def test_the_memo_forgets_the_least_recently_used_past_its_limit():
    memo, encoded = Memo(limit=25_000), []

    def encode(texts):
        encoded.extend(texts)
        return [np.full(10_000, ord(text), np.uint8) for text in texts]

    for texts in ["aba", "a", "c", "a", "b", "wxyz"]:
        assert [chr(each[0]) for each in memo.encode("one", texts, encode)] == list(texts)
    memo.encode("another", "z", encode)
    assert "".join(encoded) == "abcbwxyzz"
