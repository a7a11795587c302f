import numpy as np
import pytest
from scipy.io import savemat

from pslib.data.downloads import locate
from pslib.data.labels import read_labels
from pslib.data.named import load_named, split
from pslib.errors import InputError


def test_lsp_counts_from_one_and_flags_hidden_joints(tmp_path):
    (tmp_path / "images").mkdir()
    joints = np.arange(3 * 14 * 2.0).reshape(3, 14, 2)
    joints[2], joints[2, 5, 1] = 0, 1
    savemat(tmp_path / "joints.mat", {"joints": joints})
    (tmp_path / "images/im0001.jpg").touch()
    with pytest.raises(InputError, match=r"im0002\.jpg: no such file"):
        read_labels(tmp_path)
    (tmp_path / "images/im0002.jpg").touch()
    dataset = read_labels(tmp_path)
    np.testing.assert_array_equal(dataset.keypoints[1], joints[:2, :, 1].T - 1)
    assert dataset.name == "lsp" and np.argwhere(dataset.hidden).tolist() == [[1, 5]]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("campus", {"standard": 377, "test": 188}),
        ("parse", {"train": 100, "tune": 20, "test": 205}),
        ("lsp", {"fit": 900, "tune": 100, "test": 1000}),
    ],
)
def test_the_splits_of_the_real_sets(real_data, name, sizes):
    if not locate(name, real_data):
        pytest.skip(f"needs {name}")
    dataset = load_named(name, real_data)
    assert {part: len(split(dataset, part).people) for part in sizes} == sizes
