import pytest

from pslib.errors import InputError
from pslib.settings import Settings
from pslib.workbench.params import check, flatten, read_params, section, set_param


def test_the_committed_model_is_the_thesis_recipe():
    params = read_params()
    check(params)
    assert section(params, "model", Settings) == Settings()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model.lamda_mixing", 0.1, "model.lamda_mixing: there is no such parameter"),
        ("model.grid.step", 0, "model.grid.step: .* greater than or equal to 1"),
        ("posses.folds", 3, "there is no section `posses`"),
        ("poses", None, "poses: expected indented lines"),
        ("poses.folds", "ten", "poses.folds: .* integer"),
        ("sweep.values.samples", 10, "values.samples: expected a list"),
        ("sweep.values.grid.step", [4, 99], "grid.step: .* 16"),
        ("data.name.first", 1, "name has no parameters under it"),
    ],
)
def test_a_bad_parameter_gets_one_line(key, value, message):
    params = read_params()
    with pytest.raises(InputError, match=message) as error:
        set_param(params, key, value)
        check(params)
    assert "\n" not in str(error.value)


def test_a_file_as_people_save_it(tmp_path, monkeypatch):
    (tmp_path / "params.yaml").write_bytes("\ufeffmodel:\r\n  occlusion: 1e-3\r\n".encode())
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    assert flatten(read_params()) == {"model.occlusion": 0.001}


def test_a_section_that_dvc_does_not_track_cannot_be_read():
    with pytest.raises(InputError, match=r"dvc\.yaml must list it"):
        section({"data": {}}, "model", Settings)
