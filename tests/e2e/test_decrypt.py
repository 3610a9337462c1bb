"""The main job, through both routes."""

import csv
import gzip
import hashlib
import io
import json
import random

import duckdb
import pytest
from azure.storage.blob import ContentSettings

from tests.e2e.blobs import KEYS, zipped

TABLE = b"id,name\n007,Ada\n12.50,NA\n"


def test_a_blob_is_decrypted_byte_for_byte(call, box, partner, key):
    plaintext = random.Random(1).randbytes(9_000_000)  # several ranges and several blocks
    box.put("in/photo.bin.GPG", partner.encrypt(plaintext, key, options=["-z", "0"]))

    outcome = call("decrypt", box.decrypt_request(source=box / "in/photo.bin.GPG", runId="run-1"))

    assert outcome.status == 200
    assert box.files("out/") == {"photo.bin": plaintext}
    assert (outcome.reply["status"], outcome.reply["runId"], outcome.reply["count"]) == ("Succeeded", "run-1", 1)
    assert outcome.reply["value"] == [
        {
            "source": box / "in/photo.bin.GPG",
            "destination": box / "out/photo.bin",
            "status": "Succeeded",
            "bytes": len(plaintext),
            "sha256": hashlib.sha256(plaintext).hexdigest(),
            "signature": "none",
            "engine": "gpg",
        }
    ]


def test_only_known_endings_give_way_to_txt(call, box, partner, key):
    files = {"orders.csv.gz.pgp": gzip.compress(TABLE), "ACH.20260101.pgp": TABLE, "sub/Ünï #1 100%.CSV.asc": TABLE}
    box.put_all({f"in/{name}": partner.encrypt(data, key) for name, data in files.items()})

    outcome = call("decrypt", box.decrypt_request(transform={}, recursive=True))

    assert box.files("out/") == dict.fromkeys(["orders.txt", "ACH.20260101.txt", "sub/Ünï #1 100%.txt"], TABLE)
    assert (outcome.reply["rows"], outcome.reply["bytes"]) == (6, 3 * len(TABLE))


def test_a_destination_that_names_a_blob_is_used_as_given_and_its_container_is_made(adf, box, partner, key):
    box.put("a.pgp", partner.encrypt(TABLE, key))
    target = f"{box.name}-new/x/y.dat"

    assert (
        adf.direct("decrypt", {"source": box / "a.pgp", "destination": target, "transform": {}, **KEYS}).status == 200
    )
    assert box.read(target) == TABLE


def test_an_empty_plaintext_gives_an_empty_blob(adf, box, partner, key):
    box.put("in/empty.pgp", partner.encrypt(b"", key))

    assert adf.direct("decrypt", box.decrypt_request()).status == 200
    assert box.files("out/") == {"empty": b""}


def test_a_source_marked_as_gzip_encoded_is_read_as_stored(adf, box):
    box.put("in/a.csv.gz", gzip.compress(TABLE), content_settings=ContentSettings(content_encoding="gzip"))

    outcome = adf.direct("transform", {"source": box / "in/", "destination": box / "out/"})

    assert outcome.reply["value"][0]["detected"]["wrappers"] == ["gzip"]
    assert box.files("out/") == {"a.txt": TABLE}


def flip(message, position):
    return message[:position] + bytes([message[position] ^ 1]) + message[position + 1 :]


@pytest.mark.parametrize("transform", ["", {}], ids=["plain", "transformed"])
def test_bad_input_fails_with_its_cause_and_writes_nothing(call, box, partner, key, signer, transform):
    large = b"id,name\n" + b"".join(b"%d,%d\n" % (row, row * 7919) for row in range(400_000))
    good = partner.encrypt(large, key, options=["-z", "0"])
    files = {
        "truncated": (good[:-30], "CorruptMessage"),
        "altered": (flip(good, 5_000), "CorruptMessage"),  # the table breaks long before the check is reached
        "twice": (good + good, "CorruptMessage"),
        "empty": (b"", "NotEncrypted"),
        "plain": (TABLE, "NotEncrypted"),
        "signed-only": (partner.gpg("--local-user", signer.fingerprint, "--sign", data=TABLE), "NotEncrypted"),
        "for-another": (partner.encrypt(TABLE, signer), "NoMatchingKey"),
        "unprotected": (partner.encrypt(TABLE, key, options=["--rfc2440"]), "IntegrityUnprotected"),
    }
    box.put_all({f"in/{name}": message for name, (message, _) in files.items()})

    outcome = call("decrypt", box.decrypt_request(transform=transform))

    assert (outcome.status, outcome.code, outcome.reply["failed"]) == (422, "ItemsFailed", len(files))
    codes = {item["source"].rpartition("/")[2]: item["error"]["code"] for item in outcome.reply["value"]}
    assert codes == {name: code for name, (_, code) in files.items()}
    assert all(item["error"]["message"].startswith(item["source"]) for item in outcome.reply["value"])
    assert box.names("out/") == []


def test_signed_by_passes_only_that_signer(call, box, partner, key, signer):
    box.put("in/good", partner.encrypt(TABLE, key, sign_with=signer))
    box.put("in/other", partner.encrypt(TABLE, key, sign_with=key))
    box.put("in/unsigned", partner.encrypt(TABLE, key))

    outcome = call("decrypt", box.decrypt_request(signedBy="<KeyVault:partner-key>", transform={}))

    assert (outcome.code, outcome.reply["failed"], outcome.reply["error"]["retryable"]) == (
        "SignatureInvalid",
        2,
        False,
    )
    assert (outcome.reply["value"][0]["signature"], outcome.reply["value"][0]["signer"]) == (
        "verified",
        signer.fingerprint,
    )
    assert box.names("out/") == ["out/good.txt"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"privateKey": "<KeyVault:absent>"}, "SecretNotFound"),
        ({"privateKey": "<KeyVault:partner-key>"}, "InvalidKey"),
        ({"passphrase": "<KeyVault:not-the-passphrase>"}, "WrongPassphrase"),
        ({"passphrase": ""}, "WrongPassphrase"),
        ({"source": "no-such-container/"}, "SourceNotFound"),
        ({"destination": "adf-callbacks-jobs/x/"}, "NotAllowed"),
        ({"source": "azure-webjobs-secrets/"}, "NotAllowed"),
        ({"source": "https://elsewhere.blob.example/inbound/"}, "NotAllowed"),
        ({"source": "/etc/passwd"}, "InvalidRequest"),
        ({"destination": "staging/forgot-the-slash"}, "InvalidRequest"),
    ],
)
@pytest.mark.parametrize("on_error", ["fail", "continue"])
def test_a_wrong_call_is_told_apart(call, stack, box, partner, key, change, code, on_error):
    (stack.secrets_dir / "not-the-passphrase").write_text("wrong")
    box.put("in/a.pgp", partner.encrypt(TABLE, key))

    outcome = call("decrypt", box.decrypt_request(runId="run-2", onError=on_error, **change))

    assert 400 <= outcome.status < 500
    assert (outcome.reply["status"], outcome.code, outcome.reply["runId"]) == ("Failed", code, "run-2")
    assert box.names("out/") == []


def test_one_bad_file_fails_the_call_unless_on_error_is_continue(call, box, partner, key):
    box.put_all({"in/a": b"not encrypted", "in/b": partner.encrypt(TABLE, key)})

    failed = call("decrypt", box.decrypt_request())
    tolerated = call("decrypt", box.decrypt_request(onError="continue"))
    too_few = call("decrypt", box.decrypt_request(onError="continue", minFiles=2))

    assert (failed.status, failed.code) == (422, "NotEncrypted")
    assert (tolerated.status, tolerated.reply["failed"], tolerated.reply["skipped"]) == (200, 1, 1)
    assert tolerated.reply["failures"][0]["source"] == box / "in/a"
    assert too_few.code == "TooLittleData"
    assert box.files("out/") == {"b": TABLE}


def test_a_zip_gives_all_of_its_members_or_none(call, box, partner, key):
    box.put("in/good.zip.pgp", partner.encrypt(zipped(a=TABLE, b=TABLE), key))
    box.put("in/bad.zip.pgp", partner.encrypt(zipped(a=TABLE, b=TABLE + b"1,2,3\n"), key))

    first = call("decrypt", box.decrypt_request(transform={}))
    again = call("decrypt", box.decrypt_request(transform={}, pattern="good*"))

    assert (first.code, first.reply["count"]) == ("UnreadableTable", 3)
    assert box.files("out/") == {"good/a.txt": TABLE, "good/b.txt": TABLE}
    assert [item["status"] for item in again.reply["value"]] == ["Skipped", "Skipped"]


def test_a_member_and_a_file_with_one_output_name_never_pass(adf, box):
    box.put_all({"in/x.zip": zipped(a=TABLE, b=TABLE), "in/x/a.csv": b"other,rows\n1,2\n"})

    request = {"source": box / "in/", "destination": box / "out/", "recursive": True, "overwrite": True}

    assert adf.direct("transform", request).code == "NameCollision"


def test_a_schema_from_a_blob_sends_bad_rows_to_the_results_container(call, box, partner, key):
    box.put("schema.json", json.dumps({"fields": [{"name": "id", "type": "integer"}, {"name": "name"}]}))
    box.put("in/a.csv.pgp", partner.encrypt(b"id,name\n1,Ada\nx,Bob\n3,Cy\n", key))

    strict = call("decrypt", box.decrypt_request(transform={"schema": box / "schema.json"}))
    assert (strict.code, box.names("out/")) == ("SchemaViolation", [])

    lenient = call("decrypt", box.decrypt_request(transform={"schema": box / "schema.json", "maxRejectedRows": 1}))
    [item] = lenient.reply["value"]
    assert (item["rows"], item["rejectedRows"]) == (2, 1)
    assert box.files("out/") == {"a.txt": b"id,name\n1,Ada\n3,Cy\n"}
    assert item["rejected"].startswith("adf-callbacks-results/rejected/")
    assert json.loads(box.read(item["rejected"]))["column"] == "id"


def test_min_rows_counts_the_whole_call_and_keeps_a_lone_short_file_unpublished(call, box, partner, key):
    box.put_all({"in/a": partner.encrypt(TABLE, key), "in/b": partner.encrypt(TABLE, key)})

    lone = call("decrypt", box.decrypt_request(transform={}, minRows=3, files=["a"], onError="continue"))
    assert (lone.code, box.names("out/")) == ("TooLittleData", [])
    assert "2 row(s)" in lone.reply["error"]["message"]
    for _ in ("written", "skipped"):
        assert call("decrypt", box.decrypt_request(transform={}, minRows=5)).code == "TooLittleData"
    assert call("decrypt", box.decrypt_request(transform={}, minRows=4)).status == 200


def test_the_output_loads_into_sql_with_every_value_intact(call, box, partner, key, tmp_path):
    rows = [
        ["007", "12.50", "NA"],
        ["12345678901234567890", "-0.0", "null"],
        ['say "hi"', "a|b", "two\r\nlines"],
        ["  padded ", "back\\slash", "中国人 🙂"],
        ["=1+1", "", "'; drop table t; --"],
    ]
    sent = io.StringIO()
    csv.writer(sent, delimiter=";").writerows([["a", "b", "c"], *rows])
    box.put("in/t.csv.pgp", partner.encrypt(sent.getvalue().encode("utf-16"), key, armor=True))

    outcome = call("decrypt", box.decrypt_request(transform={"output": {"delimiter": "|"}}))

    assert outcome.reply["rows"] == len(rows)
    (tmp_path / "t.txt").write_bytes(box.get("out/t.txt"))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("create table t (a text, b text, c text)")
        dialect = """header, delimiter '|', quote '"', escape '"', auto_detect false"""
        database.execute(f"copy t from '{tmp_path}/t.txt' ({dialect})")
        assert database.execute("from t").fetchall() == [tuple(cell or None for cell in row) for row in rows]


def test_encrypt_writes_what_gpg_opens_and_a_rerun_is_skipped(call, box, partner, signer, key):
    box.put("in/reply.csv", TABLE)
    request = {
        "source": box / "in/",
        "destination": box / "out/",
        "recipients": "<KeyVault:partner-key>",
        "signWith": KEYS["privateKey"],
        "passphrase": KEYS["passphrase"],
        "armor": "True",
    }

    assert call("encrypt", request).status == 200
    message = box.get("out/reply.csv.pgp")
    assert message.startswith(b"-----BEGIN PGP MESSAGE-----")
    assert partner.decrypt(message) == TABLE

    box.put("in/reply.csv", TABLE)
    assert call("encrypt", request).reply["value"][0]["status"] == "Skipped"
    box.put("in/reply.csv", TABLE + b"3,Cy\n")
    assert call("encrypt", request).code == "DestinationExists"
    assert box.get("out/reply.csv.pgp") == message


def test_without_gpg_on_the_path_the_other_engine_keeps_every_promise(start_stack, box, partner, key, signer, tmp_path):
    adf = start_stack(env={"PATH": str(tmp_path)}).adf
    good = partner.encrypt(TABLE, key, sign_with=signer)
    box.put_all({"in/good": good, "in/unsigned": partner.encrypt(TABLE, key), "in/cut": good[:-5]})

    outcome = adf.direct("decrypt", box.decrypt_request(signedBy="<KeyVault:partner-key>", transform={}))

    assert adf.send("GET", "health").json()["engines"]["gpg"] is None
    found = [item.get("engine") or item["error"]["code"] for item in outcome.reply["value"]]
    assert found == ["CorruptMessage", "sequoia", "SignatureInvalid"]
    assert box.files("out/") == {"good.txt": TABLE}
