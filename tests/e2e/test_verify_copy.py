import base64
import hashlib
import json
import random
import time
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import ContentSettings

from devstack.fakes.data_lake import DataLake
from devstack.fakes.server import Reply
from devstack.fakes.storage_proxy import Fault, StorageProxy, storage_error
from tests.operations.calling import differences, run_command, run_here, write_files

DATA = b"id,amount\n007,12.50\n"
OTHER = b"id,amount\n007,92.50\n"
PROPERTIES = {
    "content_type": "text/csv",
    "content_language": "en",
    "content_encoding": "gzip",  # untrue, so that unzipping it on the way would fail
    "content_disposition": "inline",
    "cache_control": "no-cache",
}


def put(box, path, data=DATA, *, metadata=None, tags=None, **properties):
    box.put(
        path,
        data,
        content_settings=ContentSettings(**PROPERTIES | properties),
        metadata={"origin": "acme"} if metadata is None else metadata,
        tags={"batch": "7"} if tags is None else tags,
    )


def request_for(box, **changes):
    return {"source": box / "in/", "destination": box / "out/", **changes}


@pytest.fixture
def copied(box):
    for name in ("a.csv", "sub/deep/b ü%.csv"):
        put(box, f"in/{name}")
        put(box, f"out/{name}")
    return box


def forge(box, path):
    """Other bytes of the same size, under the source's Content-MD5."""
    blob = box.client.get_blob_client(path)
    blob.stage_block("only", OTHER)
    settings = ContentSettings(**PROPERTIES, content_md5=bytearray(hashlib.md5(DATA).digest()))
    blob.commit_block_list(["only"], content_settings=settings, metadata={"origin": "acme"}, tags={"batch": "7"})
    assert blob.get_blob_properties().content_settings.content_md5 == hashlib.md5(DATA).digest()


def test_a_true_copy_passes_and_leaves_a_record(call, copied):
    outcome = call("verify-copy", request_for(copied, runId="run-1"))

    assert outcome.status == 200
    reply = outcome.reply
    assert (reply["matched"], reply["contentCompared"], reply["bytes"]) == (2, 2, 2 * len(DATA))
    assert reply["compared"] == ["names", "sizes", "content", "properties", "metadata"]
    assert {entry["checksum"] for entry in reply["value"]} == {f"sha256:{hashlib.sha256(DATA).hexdigest()}"}
    assert json.loads(copied.read(reply["record"]))["matched"] == 2


PLANTS = {
    "missing": lambda box, path: box.client.delete_blob(path),
    "size": lambda box, path: put(box, path, DATA + b"\n"),
    "content": forge,
    "contentType": lambda box, path: put(box, path, content_type="text/plain"),
    "contentLanguage": lambda box, path: put(box, path, content_language="fr"),
    "contentEncoding": lambda box, path: put(box, path, content_encoding=None),
    "contentDisposition": lambda box, path: put(box, path, content_disposition="attachment"),
    "cacheControl": lambda box, path: put(box, path, cache_control="max-age=1"),
    "metadata": lambda box, path: put(box, path, metadata={"origin": "Acme"}),
    "tags": lambda box, path: put(box, path, tags={}),
    "extra": lambda box, path: box.client.delete_blob(path.replace("out/", "in/")),
}


@pytest.mark.parametrize("kind", PLANTS)
def test_each_difference_alone_fails_and_is_listed(call, copied, kind):
    PLANTS[kind](copied, "out/sub/deep/b ü%.csv")

    outcome = call("verify-copy", request_for(copied, **{"tags": "True"} if kind == "tags" else {}))

    assert (outcome.status, outcome.code) == (422, "CopyDiffers")
    assert differences(outcome.reply) == {"b ü%.csv": [kind]}
    assert (outcome.reply["differences"], outcome.reply["matched"]) == ({kind: 1}, 1)
    assert "b ü%.csv" in outcome.reply["error"]["message"]


@pytest.mark.parametrize("metadata", [{"note": ""}, {"hdi_isfolder": ""}, {"Encrypted": "yes"}], ids=str)
@pytest.mark.parametrize("recursive", [True, False])
def test_metadata_that_the_sdks_listing_blurs_is_compared(adf, copied, metadata, recursive):
    put(copied, "in/a.csv", metadata={"origin": "acme"} | metadata)
    reply = adf.direct("verify-copy", request_for(copied, recursive=recursive)).reply
    [(name, value)] = metadata.items()
    assert reply["error"]["details"]["differences"] == [{"kind": "metadata", "name": name.lower(), "source": value}]

    put(copied, "out/a.csv", metadata={"origin": "acme", name.upper(): value})
    assert adf.direct("verify-copy", request_for(copied, recursive=recursive)).status == 200


def test_only_an_empty_blob_can_stand_for_a_folder(adf, copied):
    for name, data in (("folder", b""), ("file", DATA)):
        put(copied, f"in/{name}", data, metadata={"hdi_isfolder": "true"})
    assert differences(adf.direct("verify-copy", request_for(copied)).reply) == {"file": ["missing"]}


def test_checks_can_be_left_out_and_metadata_names_ignore_case(adf, copied):
    put(copied, "out/a.csv", metadata={"ORIGIN": "acme"}, tags={})
    assert adf.direct("verify-copy", request_for(copied, tags=False)).status == 200

    copied.put("out/a.csv", OTHER)
    assert "preserve" in adf.direct("verify-copy", request_for(copied)).reply["error"]["message"]
    reply = adf.direct("verify-copy", request_for(copied, content=False, properties=False, metadata=False)).reply
    assert (reply["status"], reply["compared"], reply["contentCompared"]) == ("Succeeded", ["names", "sizes"], 0)


@pytest.mark.parametrize("destination", ["out/", "out/a.csv", "renamed.csv"])
def test_one_blob(adf, copied, destination):
    put(copied, "renamed.csv")
    body = {"source": copied / "in/a.csv", "destination": copied / destination, "tags": True}
    assert adf.direct("verify-copy", body).reply["matched"] == 1

    put(copied, "in/a.csv", OTHER)
    assert adf.direct("verify-copy", body).reply["differences"] == {"content": 1}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"destination": "in/"}, "CannotVerify"),
        ({"source": "in/a.csv", "destination": "in/"}, "CannotVerify"),
        ({"source": "typo/", "destination": "typo2/"}, "SourceNotFound"),
        ({"source": "in", "destination": "out"}, "SourceNotFound"),
        ({"destination": "out"}, "InvalidRequest"),
        ({"pattern": "*.tsv"}, "SourceNotFound"),
        ({"files": ["a.csv", "gone.csv"]}, "CannotVerify"),
        ({"files": [{"name": "typo", "type": "Folder"}]}, "SourceNotFound"),
        ({"files": [{"name": "sub", "type": "Folder"}], "recursive": False}, "SourceNotFound"),
        ({"files": ["a.csv"], "pattern": "*.tsv"}, "SourceNotFound"),
        ({"minFiles": 3}, "TooLittleData"),
        ({"acl": True}, "CannotVerify"),  # Azurite answers 200, with no ACL
        ({"owner": True}, "CannotVerify"),
        ({"group": True}, "CannotVerify"),
        ({"uploadChecksum": "sha256"}, "CannotVerify"),
        ({"tags": ""}, "InvalidRequest"),
    ],
)
def test_what_could_not_be_checked_never_passes(adf, copied, changes, code):
    paths = {name: copied / path for name, path in changes.items() if name in ("source", "destination")}
    assert adf.direct("verify-copy", request_for(copied) | changes | paths).code == code


def test_a_missing_container_makes_every_file_missing(adf, copied):
    reply = adf.direct("verify-copy", request_for(copied, destination="no-such-container/")).reply
    assert reply["differences"] == {"missing": 2}


@pytest.mark.parametrize("side", ["in", "out"])
def test_an_archived_blob_is_not_a_pass(adf, copied, side):
    copied.client.get_blob_client(f"{side}/a.csv").set_standard_blob_tier("Archive")

    outcome = adf.direct("verify-copy", request_for(copied))

    assert (outcome.code, outcome.reply["unverified"], outcome.reply["contentCompared"]) == ("CannotVerify", 1, 1)
    assert f"{side}/a.csv is in the archive tier" in outcome.reply["error"]["message"]


@pytest.mark.parametrize("place", ["Content-MD5", "Sha"])
def test_a_checksum_from_the_upload_is_held_against_the_copys_bytes(adf, box, place):
    metadata = {"sha": base64.b64encode(hashlib.sha256(DATA).digest()).decode()}
    put(box, "in/a.csv", metadata=metadata)
    put(box, "out/a.csv")
    box.client.get_blob_client("in/a.csv").set_standard_blob_tier("Archive")  # so it cannot have been read
    body = request_for(box, uploadChecksum=place, metadata=False)
    assert adf.direct("verify-copy", body).reply["matched"] == 1

    forge(box, "out/a.csv")
    assert differences(adf.direct("verify-copy", body).reply) == {"a.csv": ["content"]}


def test_a_large_file_that_differs_in_one_late_byte(call, box):
    data = bytearray(random.Random(1).randbytes(9 << 20))
    box.put_all({"in/big": bytes(data), "out/big": bytes(data)})
    passed = call("verify-copy", request_for(box, checksum="md5")).reply
    assert passed["value"][0]["checksum"] == f"md5:{hashlib.md5(data).hexdigest()}"

    data[-5] ^= 1
    box.put("out/big", bytes(data))
    failed = call("verify-copy", request_for(box)).reply
    assert failed["error"]["details"]["differences"] == [{"kind": "content", "offset": len(data) - 5}]


def test_a_window_on_the_blobs_own_times(adf, box):
    box.put_all({"in/old.csv": DATA, "in/skipped.csv": DATA})
    box.put_all({"out/old.csv": DATA, "out/source-since-deleted.csv": DATA})
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    time.sleep((start - datetime.now(UTC)).total_seconds() + 0.01)
    box.put("in/new.csv", DATA)
    body = request_for(box, modifiedFrom=start.isoformat(), modifiedTo=(start + timedelta(hours=1)).isoformat())
    assert differences(adf.direct("verify-copy", body).reply) == {"new.csv": ["missing"]}

    box.put("out/new.csv", DATA)
    assert adf.job("verify-copy", body).reply["matched"] == 1

    box.put("out/skipped.csv", DATA)
    assert differences(adf.job("verify-copy", body).reply) == {"skipped.csv": ["outsideWindow"]}


def test_the_command_compares_a_local_folder_with_blobs(stack, copied, tmp_path):
    write_files(tmp_path, {"a.csv": DATA, "sub/deep/b ü%.csv": DATA})
    url = copied.client.url + "/out/"
    code, reply = run_command("verify-copy", tmp_path, url, connection_string=stack.connection_string)
    assert (code, reply["compared"]) == (0, ["names", "sizes", "content"])

    code, reply = run_command("verify-copy", tmp_path, url, "--metadata", connection_string=stack.connection_string)
    assert (code, reply["error"]["code"]) == (1, "CannotVerify")


@pytest.fixture
def lake(azurite, configure, copied):
    with DataLake(azurite.blob_url) as fake:
        fake.folders = {copied / f"{side}/{name}" for side in ("in", "out") for name in ("sub", "sub/deep")}
        configure(data_storage=fake.connection_string)
        yield fake


def through(proxy, box, **changes):
    root = f"{proxy.blob_url}/{box.name}"
    return run_here("verify-copy", source=f"{root}/in/", destination=f"{root}/out/", **changes)


@pytest.mark.parametrize("path", ["sub/deep/b ü%.csv", "sub"])
@pytest.mark.parametrize(
    ("kind", "value"), [("acl", "user::rwx,group::r--,other::---"), ("owner", "x"), ("group", "y")]
)
def test_access_control_of_a_file_or_a_subfolder(lake, copied, path, kind, value):
    setattr(lake.access[copied / f"out/{path}"], kind, value)

    reply = through(lake, copied, acl=True, owner=True, group=True)

    assert (reply["error"]["code"], reply["differences"], reply["failed"]) == ("CopyDiffers", {kind: 1}, 1)
    assert reply["failures"][0]["destination"].rstrip("/") == copied / f"out/{path}"
    assert through(lake, copied, **{name: name != kind for name in ("acl", "owner", "group")})["matched"] == 2


def test_access_control_on_both_routes_despite_throttling(lake, copied, start_stack):
    adf = start_stack(env={"ADF_CALLBACKS_DATA_STORAGE": lake.connection_string}).adf
    lake.access[copied / "out/a.csv"].acl = "other::---,group::r--,user::rw-"  # the same, in another order
    busy = iter([Fault.BUSY] * 3)
    lake.hook = lambda request: next(busy, None) if "action" in request.query else None
    assert adf.direct("verify-copy", request_for(copied, acl=True)).status == 200

    lake.access[copied / "out/a.csv"].acl += ",user:someone:r--"
    assert differences(adf.job("verify-copy", request_for(copied, acl=True)).reply) == {"a.csv": ["acl"]}


@pytest.mark.parametrize(
    ("check", "refusal", "code"),
    [
        ("acl", Reply(400, headers={"x-ms-error-code": "HierarchicalNamespaceNotEnabled"}), "CannotVerify"),
        ("acl", Reply(403, headers={"x-ms-error-code": "AuthorizationPermissionMismatch"}), "AccessDenied"),
        ("tags", storage_error(400, "FeatureNotYetSupportedForHierarchicalNamespaceAccounts", "No."), "CannotVerify"),
        ("tags", storage_error(403, "AuthorizationPermissionMismatch", "No."), "AccessDenied"),
    ],
)
def test_a_refused_check_is_not_a_pass(lake, copied, check, refusal, code):
    lake.hook = lambda request: refusal if "action" in request.query or request.query.get("include") == "tags" else None
    assert through(lake, copied, **{check: True})["error"]["code"] == code


def test_a_copy_that_is_replaced_meanwhile_is_named(lake, copied):
    lake.hook = lambda request: put(copied, "out/a.csv") if request.path.endswith("out/a.csv") else None

    error = through(lake, copied)["error"]

    assert (error["code"], error["retryable"]) == ("SourceChanged", True)
    assert "out/a.csv was replaced" in error["message"]


def test_paged_listings_on_a_bad_network(azurite, configure, box, monkeypatch):

    box.put_all({f"{side}/{number:02}.csv": b"%d" % number for side in ("in", "out") for number in range(30)})
    box.put("out/29.csv", b"92")
    monkeypatch.setattr("adf_callbacks.storage.blob.LISTING_PAGE", 7)
    with StorageProxy(azurite.blob_url, one_in=8, seed=3) as proxy:
        configure(data_storage=proxy.connection_string)
        reply = through(proxy, box, tags=True)

    assert (differences(reply), reply["matched"], reply["contentCompared"]) == ({"29.csv": ["content"]}, 29, 30)
    assert proxy.injected
    assert any(request.query.get("marker") for request in proxy.requests)
    assert not [
        request for request in proxy.requests if request.method == "HEAD" or request.query.get("comp") == "tags"
    ]


def test_a_netrc_login_does_not_replace_the_accounts_own(lake, copied, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    assert through(lake, copied, acl=True)["matched"] == 2
    assert {request.headers["Authorization"].split()[0] for request in lake.requests} == {"SharedKey"}


def test_the_tags_of_one_blob_are_not_its_neighbours(adf, box):
    put(box, "in/a.csv")
    put(box, "out/renamed", tags={})
    put(box, "out/renamed.bak")
    body = {"source": box / "in/a.csv", "destination": box / "out/renamed", "tags": True}

    assert differences(adf.direct("verify-copy", body).reply) == {"renamed": ["tags"]}
    assert adf.direct("verify-copy", body | {"destination": box / "out/renamed.bak"}).status == 200
