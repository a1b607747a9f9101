import json

import pytest
from data_files import class_folders, lesion, write

from skinedge import InputError
from skinedge.data.check import check_data
from skinedge.data.options import LabelOptions
from skinedge.data.prepare import labelled_dataset
from skinedge.data.split import split_cases
from skinedge.settings import SplitSettings


def problems(result):
    return {problem.kind: problem for problem in result.problems}


def test_counts_are_those_of_the_split_that_train_draws(tmp_path):
    rows = [f"{c}{n},{c}el,{c}{n // 2}".replace("nel", "nv") for c in "mn" for n in range(20)]
    write(class_folders(tmp_path, 20), {"labels.csv": "\n".join(["image,label,lesion", *rows])})
    result = check_data(tmp_path)
    assert (result.images, result.lesions, result.exit_code) == (40, 20, 0)
    cases = split_cases(labelled_dataset(tmp_path, (), LabelOptions()).cases, SplitSettings())
    for count, code in zip(result.classes, ["MEL", "NV"], strict=True):
        assert (count.code, count.images, count.lesions) == (code, 20, 10)
        assert [count.train_lesions, count.val_lesions, count.test_lesions] == [
            len({case.group for case in cases if (case.label, case.split) == (code, side)})
            for side in ("train", "val", "test")
        ]
    assert list(problems(result)) == ["small-classes"]


def test_critical_class_needs_enough_lesions_to_pass_its_margin(tmp_path):
    data = class_folders(tmp_path / "data")
    assert problems(check_data(data))["small-classes"].items == (
        "MEL has 1 of the 65 test lesions needed",
        "NV has 1 of the 20 test lesions needed",
    )
    write(tmp_path, {"wider.toml": "[parity]\nclass_sensitivity = 10"})
    wider = check_data(data, config=tmp_path / "wider.toml")
    assert "MEL has 1 of the 25" in problems(wider)["small-classes"].message


def test_one_pass_finds_missing_and_unreadable_images_and_copies(tmp_path):
    class_folders(tmp_path)
    whole = (tmp_path / "mel/m0.png").read_bytes()
    write(tmp_path, {"mel/same.png": whole, "mel/cut.png": whole[:-200], "nv/near.jpg": lesion(4)})
    rows = [f"{path.stem},{path.parent.name}" for path in tmp_path.glob("*/*")]
    write(tmp_path, {"labels.csv": "\n".join(["image,label", "gone,nv", *rows])})
    result = check_data(tmp_path)
    assert problems(result)["missing-images"].items == ("labels.csv, line 2 (gone)",)
    assert problems(result)["unreadable-images"].items[0].startswith("mel/cut.png")
    assert result.exact_copies == (("mel/m0.png", "mel/same.png"),)
    assert result.near_copies == (("nv/n0.png", "nv/near.jpg"),)
    assert (result.images, result.lesions, result.exit_code) == (10, 8, 2)
    with pytest.raises(InputError, match=r"mel/cut\.png"):
        labelled_dataset(tmp_path, (), LabelOptions(skip_missing=True))


def test_copies_with_different_labels(tmp_path):
    result = check_data(write(class_folders(tmp_path), {"nv/again.jpg": lesion(0)}))
    assert problems(result)["copies-labelled-differently"].items == ("m0 (MEL) = again (NV)",)
    assert result.exit_code == 2


def test_copies_and_lesions_that_cross_an_own_split(tmp_path):
    class_folders(tmp_path, prefix="train/")
    write(tmp_path, {"test/mel/copy.jpg": lesion(0), "test/nv/view.png": lesion(50)})
    write(tmp_path, {"metadata.csv": "image,lesion_id\nn1,L1\nview,L1\n"})
    result = check_data(tmp_path)
    found = problems(result)
    assert found["copies-across-split"].items == ("copy (test) = m0 (train)",)
    assert found["groups-across-split"].items == ("view (L1, test)", "n1 (L1, train)")
    assert (result.own_split, result.exit_code) == (True, 2)


def test_command_prints_counts_and_writes_json(cli, tmp_path):
    result = cli("data", "check", class_folders(tmp_path / "data"), "--json", "check.json")
    assert result.code == 0
    assert "8 usable images of 8 lesions" in result.out
    assert ["MEL", "4", "4", "2", "1", "1"] in map(str.split, result.out.splitlines())
    saved = json.loads((tmp_path / "check.json").read_text())
    assert [problem["kind"] for problem in saved["problems"]] == ["no-groups", "small-classes"]


def test_command_fails_until_the_column_is_named(cli, tmp_path):
    rows = [f"{path.stem};{path.parent.name}" for path in class_folders(tmp_path).glob("*/*")]
    write(tmp_path, {"labels.csv": "\n".join(["image;Befund", *rows])})
    refused = cli("data", "check", tmp_path)
    assert refused.code == 2
    assert "--label-column: image (" in refused.out and "Befund ('" in refused.out
    assert cli("data", "check", tmp_path, "--label-column", "Befund").code == 0
