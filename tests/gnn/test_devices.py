"""Cards that torch cannot run, and cards that are full."""

import logging
import sys
import warnings
from unittest.mock import Mock

import pytest
import torch

from mednet.gnn import __main__ as standalone
from mednet.gnn import devices
from mednet.gnn.baselines.popularity import Popularity
from mednet.gnn.data.storage import write_snapshot
from mednet.gnn.devices import GPU_IS_FULL, MACHINE_IS_FULL, choose_device, explain_memory
from mednet.gnn.errors import GnnError
from support.homes import run_in_process as mednet
from support.models import busy_site

CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.fixture
def cards(monkeypatch):
    def cards(*capabilities, built=CUDA_13):
        def capability(card):
            warnings.warn("What torch says of an old card, in many lines", stacklevel=1)
            return capabilities[card]

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: f"Card {card}")

    devices._warn_once.cache_clear()
    return cards


@pytest.mark.parametrize(
    ("built", "capability", "expected"),
    [
        (CUDA_13, (7, 0), "cpu"),
        (CUDA_13, (7, 5), "cuda"),
        (CUDA_13, (8, 9), "cuda"),
        (CUDA_13, (12, 1), "cuda"),
        (CUDA_13, (13, 0), "cpu"),
        ("sm_50 sm_60 sm_70", (6, 1), "cuda"),
        ("sm_80 compute_90", (12, 0), "cuda"),
        ("sm_80 compute_90", (7, 5), "cpu"),
        ("sm_100a", (10, 0), "cuda"),
        ("sm_100a", (10, 3), "cpu"),
        ("gfx90a gfx942", (9, 4), "cuda"),
    ],
)
def test_auto_takes_a_card_only_if_this_build_runs_it(cards, built, capability, expected):
    cards(capability, built=built)
    assert choose_device("auto").type == expected


def test_an_old_card_is_one_warning_for_auto_and_an_error_for_cuda(cards, caplog, recwarn):
    cards((6, 1))
    with caplog.at_level(logging.WARNING, "mednet"):
        assert {choose_device(name).type for name in ("auto", "auto", "cpu")} == {"cpu"}

    [line] = caplog.messages
    assert "Card 0 (sm_61)" in line and "sm_75" in line and not recwarn
    with pytest.raises(GnnError, match=r"cannot run the Card 0 \(sm_61\).*or use cpu"):
        choose_device("cuda")


def test_a_second_card_counts_only_when_torchrun_would_use_it(cards, monkeypatch):
    cards((9, 0), (6, 1))
    assert choose_device().type == "cuda"
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert choose_device().type == "cpu"


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (torch.OutOfMemoryError("Tried to allocate 2.00 GiB"), GPU_IS_FULL),
        (RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later"), GPU_IS_FULL),
        (
            RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
            GPU_IS_FULL,
        ),
        (RuntimeError("NCCL error\nLast error:\nCuda failure 2 'out of memory'"), GPU_IS_FULL),
        (MemoryError(), MACHINE_IS_FULL),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), None),
        (KeyError("CUDA out of memory"), None),
    ],
)
def test_running_out_of_memory_is_told_from_a_bug(error, line):
    assert explain_memory(error) == line


def test_torchs_own_error_for_a_full_machine_does_not_blame_the_gpu():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert explain_memory(raised.value) == MACHINE_IS_FULL


@pytest.mark.parametrize(
    ("words", "stage"),
    [
        ("train snap --model popularity --out other", "fit"),
        ("train snap --model popularity --out other", "bind"),
        ("evaluate snap --model popularity --baseline popularity", "bind"),
        ("score snap --from snap/model --out lists", "bind"),
    ],
)
def test_a_full_gpu_is_one_line_from_both_programs(tmp_path, monkeypatch, words, stage):
    def fail(*_):
        raise torch.OutOfMemoryError(
            "CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation."
        )

    monkeypatch.chdir(tmp_path)
    write_snapshot(busy_site(), tmp_path / "snap")
    mednet("train", "snap", "--model", "popularity")
    monkeypatch.setattr(Popularity, stage, fail)
    monkeypatch.setattr(sys, "argv", ["mednet.gnn", *words.split()])
    monkeypatch.setattr(standalone, "logging", Mock())  # or its settings would outlast the test

    said = mednet(*words.split(), code=1).stderr
    assert said.splitlines()[-1].endswith(GPU_IS_FULL) and "allocate" not in said
    with pytest.raises(SystemExit) as exit:
        standalone.main()
    assert exit.value.code == f"Error: {GPU_IS_FULL}"
