"""The published schemas. support/schemas.py holds each report and snapshot of the other tests to them."""

import json

import pytest
from support.outcome import PROJECT, cuwhy
from support.schemas import FOLDER, validated

jsonschema = pytest.importorskip("jsonschema")
SNAPSHOTS = sorted([*PROJECT.glob("examples/*.json"), *PROJECT.glob("tests/snapshots/*.json")])


@pytest.mark.parametrize("name", ["report", "snapshot"])
def test_it_is_a_schema(name):
    jsonschema.Draft202012Validator.check_schema(json.loads((FOLDER / f"{name}.json").read_text()))


def test_the_snapshots_schema_is_current():
    assert cuwhy("generate", "snapshot-schema").out == (FOLDER / "snapshot.json").read_text(), "run `make docs`"


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_a_stored_snapshot_fits_and_opens(path):
    validated(path.read_text())
    for command in ["check", "who"]:
        assert cuwhy(command, "--json", "--from", path).report["schema"] == 1


@pytest.mark.parametrize(
    ("name", "causes"), [("v1-h200-duplicate-copies", ["driver-duplicate-copies"]), ("v1-h200-healthy", [])]
)
def test_a_released_snapshot_keeps_its_meaning(name, causes):
    assert cuwhy("--json", "--from", PROJECT / "tests" / "snapshots" / f"{name}.json").problems == causes


@pytest.mark.parametrize(
    ("right", "wrong"), [('"error"', '"fatal"'), ('"owner"', '"owners"'), ('"fix": [', '"fix": [1,')]
)
def test_a_wrong_report_does_not_fit(right, wrong):
    report = cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").out
    with pytest.raises(jsonschema.ValidationError):
        validated(report.replace(right, wrong))


@pytest.mark.parametrize(("right", "wrong"), [('"real"', '"unreal"'), ('"place"', '"palace"'), ("false", "0")])
def test_what_cuwhy_refuses_does_not_fit(right, wrong):
    snapshot = (PROJECT / "examples" / "healthy.json").read_text().replace(right, wrong)
    assert cuwhy("--from", "-", input=snapshot).code == 2
    with pytest.raises(jsonschema.ValidationError):
        validated(snapshot)
