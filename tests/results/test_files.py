"""Saving is all or nothing: through locked files, Ctrl-C, killed processes and other saves."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from townlab.errors import InputError
from townlab.files import recorded, staged
from townlab.rl.checkpoint import load_checkpoint, save_checkpoint

MOVES = 9  # the plan, four old files out and four new ones in
KILLED = """
import itertools, os, sys
from pathlib import Path
from townlab.files import recorded

def move(source, target, count=itertools.count()):
    if next(count) == int(sys.argv[2]):
        os._exit(9)
    os.replace(source, target)

Path.replace = move
with recorded(sys.argv[1], "test", overwrite=True) as scratch:
    for name in "abd":
        (scratch / name).write_text("new")
"""


def save(folder, names, text):
    with recorded(folder, "test", overwrite=True) as scratch:
        for name in names:
            (scratch / name).write_text(text)


def held(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    save(tmp_path, "abc", "old")
    return held(tmp_path)


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(OSError, match="full"), staged(tmp_path / "new") as scratch:
        (scratch / "a").touch()
        raise OSError("full")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError, OSError])
@pytest.mark.parametrize("at", range(1, MOVES))
def test_a_failure_at_any_move_changes_nothing(tmp_path, old, monkeypatch, failure, at):
    count = itertools.count()

    def move(source, target):
        if next(count) == at:
            raise failure
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", move)
    with pytest.raises(InputError if failure is PermissionError else failure):
        save(tmp_path, "abd", "new")
    assert held(tmp_path) == old


@pytest.mark.parametrize("at", range(MOVES))
def test_the_next_save_undoes_one_that_was_killed(tmp_path, old, at):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(at)]).returncode == 9
    assert len({file.read_text() for file in tmp_path.glob("?")}) <= 1  # never old beside new
    with staged(tmp_path) as scratch:
        (scratch / "other").write_text("")
    assert held(tmp_path) == old | {"other": ""}


def test_undoing_keeps_what_a_user_wrote_since(tmp_path, old):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, "6"])
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="'a', which townlab did not write"):
        save(tmp_path, "abd", "newer")
    assert held(tmp_path) == old | {"a": "mine"}


def test_files_that_cannot_be_put_back_are_kept_for_the_next_save(tmp_path, old, monkeypatch):
    def refuse(source, target):
        if tmp_path in (target, target.parent):
            raise PermissionError
        os.replace(source, target)  # noqa: PTH105

    with monkeypatch.context() as patch, pytest.raises(InputError, match="files are kept in"):
        patch.setattr(Path, "replace", refuse)
        patch.setattr("shutil.move", refuse)
        save(tmp_path, "abd", "new")
    with staged(tmp_path):
        pass
    assert held(tmp_path) == old


def test_another_process_leaves_a_save_under_way_alone(tmp_path):
    with staged(tmp_path) as scratch:
        (scratch / "slow").write_text("whole")
        subprocess.run([sys.executable, "-c", KILLED, tmp_path, "-1"], check=True)
    assert held(tmp_path).items() >= {"slow": "whole", "a": "new"}.items()


def test_saves_at_once_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: save(tmp_path, "abcdef", str(number)), range(12)))
    assert len(held(tmp_path)) == 7
    assert len({file.read_text() for file in tmp_path.glob("?")}) == 1


def test_a_checkpoint_replaces_only_one_of_its_kind(tmp_path):
    path, tensors = tmp_path / "saved", {"weights": torch.ones(2)}
    path.write_text("mine")
    with pytest.raises(InputError, match="never replaced"):
        save_checkpoint(path, "policy", tensors, {}, overwrite=True)
    path.unlink()
    for version in (1, 2):
        save_checkpoint(path, "policy", tensors, {"version": version}, overwrite=True)
    with pytest.raises(InputError, match="never replaced"):
        save_checkpoint(path, "run", tensors, {}, overwrite=True)
    assert load_checkpoint(path, "policy")[1] == {"version": 2}
    with staged(tmp_path, overwrite=True) as scratch:  # as a set of policies is saved
        save_checkpoint(scratch / "saved", "policy", tensors, {"version": 3})
    assert [load_checkpoint(file, "policy")[1] for file in tmp_path.iterdir()] == [{"version": 3}]
