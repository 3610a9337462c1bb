import json
import time
from datetime import timedelta

import pytest

TABLE = b"id,name\n1,Ada\n"


@pytest.fixture
def transform(adf, box):
    return lambda **options: adf.direct("transform", {"source": box / "in/", "destination": box / "out/", **options})


def sources(box, outcome):
    assert outcome.status == 200, outcome.reply
    return sorted(item["source"].removeprefix(box / "in/") for item in box.entries(outcome.reply))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["B.CSV", "a.csv", "c[1].tsv"]),
        ({"recursive": "True"}, ["B.CSV", "a.csv", "c[1].tsv", "sub/d.csv"]),
        ({"pattern": "*.csv", "recursive": True}, ["B.CSV", "a.csv", "sub/d.csv"]),
        ({"pattern": "c[1].*"}, ["c[1].tsv"]),
        ({"pattern": "sub/*", "recursive": True}, ["sub/d.csv"]),
        ({"pattern": ""}, ["B.CSV", "a.csv", "c[1].tsv"]),
        ({"files": ["a.csv", "sub/d.csv", "a.csv"]}, ["a.csv", "sub/d.csv"]),
        ({"files": json.dumps([{"name": "a.csv", "type": "File"}, {"name": "sub", "type": "Folder"}])}, ["a.csv"]),
        ({"files": [{"name": "sub", "type": "Folder"}], "recursive": True}, ["sub/d.csv"]),
        ({"files": [{"name": "sub", "type": "Folder"}] * 2, "recursive": True}, ["sub/d.csv"]),
        ({"files": ["sub/d.csv", {"name": "sub", "type": "Folder"}], "recursive": True}, ["sub/d.csv"]),
        ({"files": []}, []),
    ],
)
def test_selection(transform, box, options, expected):
    box.put_all(dict.fromkeys(["in/a.csv", "in/B.CSV", "in/c[1].tsv", "in/sub/d.csv", "inbound.csv"], TABLE))
    box.put("in/sub", b"", metadata={"Hdi_isfolder": "true"})
    box.put("in/empty/", b"")

    assert sources(box, transform(**options)) == expected


def test_a_window_includes_its_start_and_not_its_end(transform, box):
    box.put("in/early.csv", TABLE)
    time.sleep(1.1)  # the service keeps whole seconds
    box.put("in/late.csv", TABLE)
    edge = box.client.get_blob_client("in/late.csv").get_blob_properties().last_modified
    as_adf_writes_it = f"{edge:%Y-%m-%dT%H:%M:%S}.0000000Z"

    assert sources(box, transform(modifiedTo=as_adf_writes_it)) == ["early.csv"]
    assert sources(box, transform(modifiedFrom=as_adf_writes_it)) == ["late.csv"]
    assert sources(box, transform(modifiedFrom=f"{edge + timedelta(hours=2):%Y-%m-%dT%H:%M:%S}+02:00")) == ["late.csv"]


@pytest.mark.parametrize("absent", [1, 250], ids=["looked-up", "listed"])
def test_a_named_file_that_is_missing_fails_but_does_not_stop_the_others(transform, box, absent):
    box.put("in/a.csv", TABLE)

    outcome = transform(files=["a.csv", *(f"absent-{number}.csv" for number in range(absent))])

    assert (outcome.status, outcome.code, outcome.reply["failed"]) == (404, "SourceNotFound", absent)
    assert "absent-0.csv" in outcome.reply["error"]["message"]
    assert box.names("out/") == ["out/a.txt"]


def test_an_empty_folder_is_count_0_unless_a_minimum_is_set(call, box):
    request = {"source": box / "in/", "destination": box / "out/"}

    outcome = call("transform", request)

    assert (outcome.status, outcome.reply["count"], outcome.reply["value"]) == (200, 0, [])
    too_few = call("transform", request | {"minFiles": "1", "pattern": "*.csv"})
    assert too_few.code == "TooLittleData"
    assert "0 file(s) for `pattern` *.csv" in too_few.reply["error"]["message"]
    assert call("transform", request | {"minRows": 1}).code == "TooLittleData"


def test_two_sources_for_one_output_are_refused_before_any_work(transform, box):
    box.put_all(dict.fromkeys(["in/a.csv", "in/a.tsv", "in/b.csv"], TABLE))

    assert transform(overwrite=True, onError="continue").code == "NameCollision"
    assert box.names("out/") == []


def test_a_source_is_never_replaced(transform, box):
    box.put("in/a.txt", b"id;name\n1;Ada\n")
    url = f"{box.client.url}/in/"

    assert transform(destination=url, overwrite=True).code == "NameCollision"
    assert box.get("in/a.txt") == b"id;name\n1;Ada\n"


def test_a_source_is_never_replaced_by_the_output_of_another(transform, box):
    box.put_all(dict.fromkeys(["in/a.csv", "in/done/a.txt"], TABLE))

    for files in (["a.csv", "done/a.txt"], ["done/a.txt", "a.csv"]):
        outcome = transform(destination=box / "in/done/", files=files, overwrite=True)
        assert f"{box / 'in/a.csv'} would replace the source" in outcome.reply["error"]["message"]


def test_a_folder_within_another_named_folder_is_taken_once(transform, box):
    box.put("in/x/y/a.csv", TABLE)
    folders = [{"name": name, "type": "Folder"} for name in ("x/y", "x")]

    assert sources(box, transform(files=folders, recursive=True)) == ["x/y/a.csv"]


@pytest.mark.parametrize("destination", ["in/", "in/done/"])
def test_an_output_is_never_taken_for_an_input(transform, box, destination):
    box.put("in/a.csv", TABLE)

    for _ in range(2):
        assert sources(box, transform(destination=box / destination, recursive=True)) == ["a.csv"]


def test_a_named_file_is_taken_even_from_within_the_destination(transform, box):
    box.put("in/done/a.csv", TABLE)

    assert sources(box, transform(destination=box / "in/done/", files=["done/a.csv"])) == ["done/a.csv"]


@pytest.mark.parametrize("pattern", [" ", "sub/*.csv"])
def test_a_pattern_that_could_never_match_is_refused(transform, pattern):
    assert transform(pattern=pattern).code == "InvalidRequest"


def test_an_archived_source_says_so(transform, box):
    box.put("in/a.csv", TABLE)
    box.client.get_blob_client("in/a.csv").set_standard_blob_tier("Archive")

    assert transform().code == "SourceArchived"


def test_a_reply_too_long_to_fit_gives_pages_and_no_part_of_the_value(call, box):
    names = [f"{number:0200d}.csv" for number in range(5_200)]

    outcome = call("transform", {"source": box / "in/", "destination": box / "out/", "files": names})

    assert (outcome.code, outcome.reply["count"]) == ("SourceNotFound", len(names))
    assert "value" not in outcome.reply
    assert len(json.dumps(outcome.reply)) < 512_000
    assert outcome.reply["failures"][0]["source"] == box / f"in/{names[0]}"
    assert all(len(box.read(page)) < 4_000_000 for page in outcome.reply["pages"])
    assert [item["source"] for item in box.entries(outcome.reply)] == [box / f"in/{name}" for name in names]
