import base64
import hashlib
import os
import shutil
import subprocess
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adf_callbacks.errors import CannotVerify, InvalidRequest
from adf_callbacks.operations.verify_copy.checksums import parse_checksum, parse_checksum_file
from adf_callbacks.operations.verify_copy.planning import pick_sample
from adf_callbacks.operations.verify_copy.window import CopyRun, Window
from tests.operations.calling import differences, run_command, run_here, write_files

FILES = {"a.csv": "a\n1\n", "sub/b c.csv": "b\n2\n", "empty": ""}
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.fixture
def sides(tmp_path):
    return {side: write_files(tmp_path / side, FILES) for side in ("source", "destination")}


def test_the_command_on_local_folders(sides):
    code, reply = run_command("verify-copy", *sides.values())
    assert (code, reply["matched"]) == (0, 3)

    write_files(sides["destination"], {"sub/b c.csv": "b\n3\n"})
    code, reply = run_command("verify-copy", *sides.values())
    assert (code, differences(reply)) == (1, {"b c.csv": ["content"]})
    assert run_command("verify-copy", *sides.values(), "--no-recursive")[0] == 0


def test_crc32(sides):
    reply = run_here("verify-copy", **sides, checksum="crc32", files=["a.csv"])
    assert [entry["checksum"] for entry in reply["value"]] == [f"crc32:{zlib.crc32(FILES['a.csv'].encode()):08x}"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_to_the_source_is_no_copy(sides, link):
    (sides["destination"] / "a.csv").unlink()
    link(sides["source"] / "a.csv", sides["destination"] / "a.csv")
    assert run_here("verify-copy", **sides)["error"]["code"] == "CannotVerify"


def test_one_side_inside_the_other(tmp_path):
    write_files(tmp_path, FILES)
    inner = write_files(tmp_path / "backup", FILES)
    assert run_here("verify-copy", source=tmp_path, destination=inner)["count"] == 3
    assert run_here("verify-copy", source=inner, destination=tmp_path)["count"] == 3


def test_extra_files_count_only_within_the_selection(sides):
    write_files(sides["destination"], {"_SUCCESS": ""})
    assert differences(run_here("verify-copy", **sides)) == {"_SUCCESS": ["extra"]}
    soon = datetime.now(UTC) + timedelta(minutes=1)
    for narrowing in ({"pattern": "*.csv"}, {"files": []}, {"allowExtra": True}, {"copyStartedAt": soon}):
        assert run_here("verify-copy", **sides, **narrowing)["status"] == "Succeeded"


def test_a_sample_is_repeatable_and_counted(tmp_path):
    files = {f"{number}.csv": "same" for number in range(40)}
    sides = {side: write_files(tmp_path / side, files) for side in ("source", "destination")}

    def sampled(**options):
        reply = run_here("verify-copy", **sides, samplePercent="11", **options)
        assert (reply["matched"], reply["contentCompared"]) == (40, 5)
        return {entry["source"].rpartition("/")[2] for entry in reply["value"] if "checksum" in entry}

    inside = sampled()
    assert inside == sampled() != sampled(sampleSeed="other")
    outside = min(files.keys() - inside)
    write_files(sides["destination"], {min(inside): "SAME", outside: "longer"})
    found = differences(run_here("verify-copy", **sides, samplePercent=11))
    assert found == {min(inside): ["content"], outside: ["size"]}


@given(st.lists(st.text("abü/"), unique=True, min_size=1), st.integers(1, 100), st.text("xy"))
def test_a_sample_is_never_empty_and_ignores_order(names, percent, seed):
    sample = pick_sample(names, percent, seed)
    assert len(sample) == -(-len(names) * percent // 100)
    assert sample == pick_sample(names[::-1], percent, seed)


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs coreutils")
@pytest.mark.parametrize("tool", [["sha256sum"], ["sha256sum", "--tag"], ["md5sum", "-b"]])
def test_a_checksum_file_from_the_real_tool(sides, tool):
    for side in sides.values():
        write_files(side, {"odd\\na\nme": "x"})
    names = [f"./{name}" for name in (*FILES, "odd\\na\nme")]
    sums = subprocess.run([*tool, *names], cwd=sides["source"], capture_output=True, check=True).stdout
    for side in sides.values():
        write_files(side, {"SUMS": sums})
    body = sides | {"checksumFile": sides["source"] / "SUMS"}
    assert run_here("verify-copy", **body)["contentCompared"] == 5

    for side in sides.values():  # a fault from before the copy, which comparing the two sides would miss
        write_files(side, {"a.csv": "a\n9\n"})
    assert differences(run_here("verify-copy", **body)) == {"a.csv": ["content"]}


@pytest.mark.parametrize(
    ("listed", "complaint"),
    [(["a.csv", "empty"], "no line for sub/b c.csv"), ([*FILES, "lost.csv"], "the source has no such file")],
)
def test_a_checksum_file_that_does_not_cover_the_same_files(sides, tmp_path, listed, complaint):
    lines = [f"{hashlib.sha256(FILES.get(name, '').encode()).hexdigest().upper()}  {name}\r\n" for name in listed]
    write_files(tmp_path, {"sums": "\ufeff" + "".join(lines)})

    reply = run_here("verify-copy", **sides, checksumFile=tmp_path / "sums")

    assert (reply["error"]["code"], reply["unverified"]) == ("CannotVerify", 1)
    assert complaint in reply["error"]["message"]


@pytest.mark.parametrize("text", ["hello", "abc  a.csv", "0" * 40 + "  sha1.csv", f"{'0' * 64}  a\n{'1' * 64}  a"])
def test_a_bad_checksum_file_is_refused(text):
    with pytest.raises(CannotVerify):
        parse_checksum_file([text.encode()])


@given(st.binary(max_size=40))
def test_a_checksum_reads_the_same_in_hex_and_base64(digest):
    algorithm = {4: "crc32", 16: "md5", 32: "sha256"}.get(len(digest))
    assert parse_checksum(digest.hex().upper()) == (algorithm and f"{algorithm}:{digest.hex()}")
    if algorithm:
        assert parse_checksum(base64.b64encode(digest).decode()) == f"{algorithm}:{digest.hex()}"


def verify_noon_window(tmp_path, files, **options):
    """`files` gives, in minutes after noon, when each source changed and when its copy was written."""
    for name, times in files.items():
        for side, minutes in zip(("source", "destination"), times, strict=True):
            (tmp_path / side).mkdir(exist_ok=True)
            if minutes is not None:
                write_files(tmp_path / side, {name: "x"})
                os.utime(tmp_path / side / name, (NOON.timestamp() + minutes * 60,) * 2)
    sides = {side: tmp_path / side for side in ("source", "destination")}
    reply = run_here("verify-copy", **sides, modifiedFrom=NOON, modifiedTo=NOON + HOUR, **options)
    assert (reply["status"] == "Failed") == bool(differences(reply))
    return differences(reply)


@pytest.mark.parametrize(
    ("times", "kind"),
    [
        pytest.param((-30, 1), None, id="the window before left it"),
        pytest.param((-30, None), None, id="an earlier file was left alone"),
        pytest.param((70, 121), None, id="the next window left it"),
        pytest.param((70, 1), None, id="an earlier window left an older version"),
        pytest.param((None, 1), None, id="its source has been deleted since"),
        pytest.param((60, None), None, id="the end is outside"),
        pytest.param((0, None), "missing", id="the start is inside"),
        pytest.param((-30, 62), "outsideWindow", id="an earlier file was copied"),
        pytest.param((61, 62), "outsideWindow", id="a later file was copied"),
        pytest.param((61, 100), "outsideWindow", id="a later file was copied before its window closed"),
        pytest.param((None, 62), "extra", id="this run wrote a file with no source"),
    ],
)
def test_beside_a_file_that_the_window_copied(tmp_path, times, kind):
    found = verify_noon_window(tmp_path, {"ours": (30, 62), "other": times})
    assert found == ({"other": [kind]} if kind else {})


def test_the_callers_start_time_settles_what_the_blobs_cannot(tmp_path):
    files = {"ours": (30, 70), "other": (-30, 65)}  # a late run of the window before, or this run's doing
    assert verify_noon_window(tmp_path, files) == {}
    assert verify_noon_window(tmp_path, files, copyStartedAt=NOON + HOUR) == {"other": ["outsideWindow"]}


def test_an_empty_window_that_runs_on_time_may_copy_nothing():
    run = CopyRun.of(Window(NOON, NOON + HOUR), [], began=None, now=NOON + 1.1 * HOUR)
    assert run.wrote_outside_window(NOON - HOUR, NOON + 1.05 * HOUR)
    assert not run.wrote_outside_window(NOON - HOUR, NOON + 0.05 * HOUR)


def test_monthly_windows_close_by_the_calendar():
    january = Window(datetime(2023, 1, 1, tzinfo=UTC), datetime(2023, 2, 1, tzinfo=UTC))
    assert january.closing_of_later(datetime(2023, 2, 10, tzinfo=UTC)) == datetime(2023, 3, 1, tzinfo=UTC)


@given(
    st.lists(st.lists(st.integers(0, 3599), min_size=1, max_size=3), min_size=2, max_size=6),
    st.lists(st.integers(2, 20_000), min_size=6, max_size=6),
)
def test_right_runs_in_order_never_blame_each_other_however_late(changes, delays):
    windows, pairs, clock = [], [], NOON
    for number, (seconds, delay) in enumerate(zip(changes, delays, strict=False)):
        window = Window(NOON + number * HOUR, NOON + (number + 1) * HOUR)
        clock = max(clock, window.end) + timedelta(seconds=delay)
        windows.append(window)
        pairs.append([])
        for second in seconds:
            clock += timedelta(seconds=1)
            pairs[-1].append((window.start + timedelta(seconds=second), clock))

    for window, own in zip(windows, pairs, strict=True):
        run = CopyRun.of(window, own, began=None, now=clock)
        others = [pair for other in pairs if other is not own for pair in other]
        assert not any(run.wrote_outside_window(*pair) for pair in others)
        now = own[0][1]
        assert all(run.wrote_outside_window(original, now) for original, _ in others if original <= now)


def test_a_start_time_in_the_future_is_refused(sides):
    local_time = datetime.now(UTC).replace(tzinfo=None) + HOUR
    with pytest.raises(InvalidRequest, match="`copyStartedAt` is in the future"):
        run_here("verify-copy", **sides, copyStartedAt=local_time)


@pytest.mark.parametrize(
    ("limit", "side", "options"),
    [
        ("verify_copy.planning.MAX_FILES", "source", {}),
        ("listing.MAX_LISTED", "source", {"modifiedTo": NOON}),
        ("listing.MAX_LISTED", "destination", {"allowExtra": True}),
    ],
)
def test_the_limits_on_files_from_both_sides(sides, monkeypatch, limit, side, options):
    monkeypatch.setattr(f"adf_callbacks.operations.{limit}", len(FILES))
    assert run_here("verify-copy", **sides, **options)["status"] == "Succeeded"
    write_files(sides[side], {"one more": "x"})
    assert run_here("verify-copy", **sides, **options)["error"]["code"] == "LimitExceeded"


@pytest.mark.parametrize("limit", ["checksums.MAX_LISTED", "planning._LARGEST_CHECKSUM_FILE"])
def test_the_limits_on_a_checksum_file_from_both_sides(sides, tmp_path, monkeypatch, limit):
    text = "".join(f"{hashlib.sha256(data.encode()).hexdigest()}  {name}\n" for name, data in FILES.items())
    monkeypatch.setattr(f"adf_callbacks.operations.verify_copy.{limit}", len(FILES if "LISTED" in limit else text))
    write_files(tmp_path, {"at": text, "past": text + "\n"})

    assert run_here("verify-copy", **sides, checksumFile=tmp_path / "at")["matched"] == len(FILES)
    assert run_here("verify-copy", **sides, checksumFile=tmp_path / "past")["error"]["code"] == "LimitExceeded"


def test_a_name_that_is_not_utf_8_is_named(sides):
    write_files(sides["source"], {os.fsdecode(b"caf\xe9"): "x"})
    assert "caf\\xe9" in run_here("verify-copy", **sides, samplePercent=50)["error"]["message"]
