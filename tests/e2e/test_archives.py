"""A zip's outputs are one set: a folder never mixes two deliveries under a call that succeeded."""

import pytest

from tests.e2e.blobs import zipped

TABLE = b"id,name\n1,Ada\n"


@pytest.fixture
def deliver(call, box):
    def send(members, **options):
        box.put("in/daily.zip", zipped(**dict.fromkeys(members, TABLE)))
        return call("transform", {"source": box / "in/", "destination": box / "out/", **options})

    return send


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("abc", "ab", ["daily/a.txt", "daily/b.txt"]),
        ("ab", "cd", ["daily/c.txt", "daily/d.txt"]),
        ("ab", "a", ["daily.txt"]),
        ("a", "ab", ["daily/a.txt", "daily/b.txt"]),
    ],
)
def test_a_delivery_that_lacks_an_earlier_output_is_refused_or_replaces_the_set(deliver, box, first, second, expected):
    assert deliver(first).status == 200
    before = box.files("out/")

    assert deliver(second).code == "DestinationExists"
    assert box.files("out/") == before

    assert deliver(second, overwrite=True).status == 200
    assert list(box.files("out/")) == expected


def test_overwrite_deletes_nothing_that_this_work_did_not_write(deliver, call, box):
    box.put_all({"out/daily/theirs.txt": TABLE, "other/x.csv": TABLE})
    call("transform", {"source": box / "other/", "destination": box / "out/daily/"})
    deliver("ab", transform={"output": {"gzip": True}})

    assert deliver("cd", overwrite=True).status == 200
    assert list(box.files("out/daily/")) == ["a.txt.gz", "b.txt.gz", "c.txt", "d.txt", "theirs.txt", "x.txt"]


def test_a_bad_delivery_deletes_nothing(deliver, call, box):
    deliver("ab")
    box.put("in/daily.zip", zipped(c=TABLE, d=TABLE + b"1,2,3\n"))

    outcome = call("transform", {"source": box / "in/", "destination": box / "out/", "overwrite": True})

    assert (outcome.code, list(box.files("out/daily/"))) == ("UnreadableTable", ["a.txt", "b.txt"])


def test_a_rerun_adds_the_members_that_an_interrupted_call_left_out(deliver, call, box):
    deliver("ab")
    box.client.delete_blob("out/daily/b.txt")

    outcome = call("transform", {"source": box / "in/", "destination": box / "out/", "minFiles": 1})

    assert [entry["status"] for entry in outcome.reply["value"]] == ["Skipped", "Succeeded"]


def test_min_files_counts_a_zip_once(deliver):
    assert deliver("ab", minFiles=2).code == "TooLittleData"
