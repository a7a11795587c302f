from pathlib import Path

import pytest

from pslib.data.files import atomic, check_outputs, pair_files, parse_assignments, remove_partials
from pslib.errors import InputError


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a.txt") as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_only_a_files_own_leftovers_are_removed(tmp_path):
    writers = atomic(tmp_path / "a.csv"), atomic(tmp_path / "b.csv")
    own, other = (writer.__enter__() for writer in writers)
    for path in (own, other):
        path.touch()
    remove_partials(tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == [other]


def test_an_input_is_known_by_any_of_its_names(tmp_path):
    source = tmp_path / "in.json"
    source.touch()
    (tmp_path / "soft.json").symlink_to(source)
    (tmp_path / "hard.json").hardlink_to(source)
    for name in ("in.json", "soft.json", "hard.json", f"../{tmp_path.name}/in.json", "new/../in.json"):
        with pytest.raises(InputError, match="would overwrite an input"):
            check_outputs([tmp_path / name], [source])
    with pytest.raises(InputError, match="another output"):
        check_outputs([tmp_path / "out.json"] * 2)


def test_moved_files_pair_by_the_end_of_their_path():
    wanted = [Path(name) for name in ("/a/x/1.jpg", "/a/y/1.jpg", "/a/z/1.jpg", "/a/2.jpg")]
    offered = [Path(name) for name in ("/a/x/1.jpg", "/b/y/1.jpg", "/c/2.jpg", "/d/2.jpg")]
    assert pair_files(wanted, offered) == dict(zip(wanted[:2], offered))


def test_settings_are_read_as_in_yaml():
    found = parse_assignments(["a.b=1e-3", "c=[1, 0.5]", "d=c'", "e = false"])
    assert found == {"a.b": 0.001, "c": [1, 0.5], "d": "c'", "e": False}
