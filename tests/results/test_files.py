from pathlib import Path

import pytest

from townlab.files import staged


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(OSError, match="full"), staged(tmp_path / "new") as scratch:
        (scratch / "a").touch()
        raise OSError("full")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_between_two_moves_mixes_no_old_file_with_new(tmp_path, monkeypatch):
    def move_and_interrupt(file, target):
        monkeypatch.undo()
        file.replace(target)
        raise KeyboardInterrupt

    for name in "ab":
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(Path, "replace", move_and_interrupt)
    with pytest.raises(KeyboardInterrupt), staged(tmp_path, overwrite=True) as scratch:
        for name in "ab":
            (scratch / name).write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new", "new"]
