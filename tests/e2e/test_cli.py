import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from azure.storage.blob import generate_container_sas

from adf_callbacks.operations import OPERATIONS

COMMAND = str(Path(sys.executable).with_name("adf-callbacks"))
TABLE = b"id;name\n007;Ada\n"
KEY = ("--key", "key.asc", "--passphrase-file", "passphrase")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, partner, key, signer):
    monkeypatch.chdir(tmp_path)
    Path("key.asc").write_bytes(key.private)
    Path("passphrase").write_text(key.passphrase + "\n", encoding="utf-8")
    Path("signer.asc").write_bytes(signer.public)
    Path("a.csv.pgp").write_bytes(partner.encrypt(TABLE, key, sign_with=signer))
    return tmp_path


def run(*arguments):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout) if done.stdout.startswith(b"{") else (
        done.stdout + done.stderr
    ).decode()


def test_decrypt_to_a_file_then_skip_then_refuse_then_overwrite():
    status, reply = run("decrypt", "a.csv.pgp", "out/a", *KEY, "--signed-by", "signer.asc")
    assert (status, reply["value"][0]["signature"], Path("out/a").read_bytes()) == (0, "verified", TABLE)

    assert run("decrypt", "a.csv.pgp", "out/a", *KEY)[1]["skipped"] == 1

    status, reply = run("decrypt", "a.csv.pgp", "out/a", *KEY, "--transform", "{}")
    assert (status, reply["error"]["code"], Path("out/a").read_bytes()) == (1, "DestinationExists", TABLE)

    assert run("decrypt", "a.csv.pgp", "out/a", *KEY, "--transform", "{}", "--overwrite")[0] == 0
    assert Path("out/a").read_bytes() == b"id,name\n007,Ada\n"


def test_a_failure_exits_1_and_leaves_nothing(folder):
    Path("cut.pgp").write_bytes(Path("a.csv.pgp").read_bytes()[:-3])
    before = set(folder.rglob("*"))

    status, reply = run("decrypt", "cut.pgp", "deep/out/", *KEY)

    assert (status, reply["error"]["code"]) == (1, "CorruptMessage")
    assert set(folder.rglob("*")) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["decrypt", "a.csv.pgp"],
        ["decrypt", "a.csv.pgp", "out"],
        ["decrypt", "a.csv.pgp", "out", "--passphrase-file", "the secret itself"],
        ["transform", "a.csv.pgp", "out", "--transform", '{"delimeter": ";"}'],
        ["decrypt", "a.csv.pgp", "-", *KEY],
        ["explode"],
    ],
)
def test_a_wrong_call_exits_2(arguments):
    status, output = run(*arguments)

    assert status == 2
    assert "the secret itself" not in str(output)


def test_a_source_is_never_replaced_under_another_spelling():
    Path("t.csv").write_bytes(TABLE)
    Path("link").symlink_to(".")

    assert run("transform", "t.csv", "link/t.csv", "--overwrite")[1]["error"]["code"] == "NameCollision"
    assert Path("t.csv").read_bytes() == TABLE


def test_a_draft_left_by_a_killed_run_is_no_source_and_a_name_that_is_not_utf8_is_refused():
    Path("in").mkdir()
    Path("in/.adf-callbacks-0123.part").write_bytes(TABLE)
    assert run("transform", "in", "out/")[1]["count"] == 0

    Path(os.fsdecode(b"in/caf\xe9.csv")).write_bytes(TABLE)
    assert "not UTF-8" in run("transform", "in", "out/")[1]["error"]["message"]


def test_a_folder_with_a_local_schema_keeps_rejected_rows_out_of_the_destination():
    Path("in/sub").mkdir(parents=True)
    Path("in/sub/t.csv").write_bytes(b"id\n1\nx\n")
    Path("schema.json").write_text(json.dumps({"fields": [{"name": "id", "type": "integer"}]}))

    _, reply = run(
        "transform", "in", "out/", "--recursive", "--transform", '{"schema":"schema.json","maxRejectedRows":1}'
    )

    assert [str(path) for path in Path("out").rglob("*.*")] == ["out/sub/t.txt"]
    assert json.loads(Path(reply["value"][0]["rejected"]).read_text())["column"] == "id"


def test_blob_urls_with_a_connection_string_or_a_sas(box, monkeypatch):
    account = box.account.credential
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(account.account_name, box.name, account.account_key, permission="rwl", expiry=expiry)

    status, reply = run("decrypt", "a.csv.pgp", f"{box.client.url}/up/?{sas}", *KEY)
    assert (status, box.files("up/")) == (0, {"a.csv": TABLE})
    assert "sig=" not in str(reply)

    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", box.connection_string)
    assert run("transform", f"{box.client.url}/up/a.csv", "down/")[0] == 0
    assert Path("down/a.txt").read_bytes() == b"id,name\n007,Ada\n"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    env = os.environ | {"COLUMNS": "300"}
    with subprocess.Popen([COMMAND, *arguments], stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
    os.close(ours)
    return process.returncode, screen


def test_a_terminal_gets_a_summary_in_which_a_file_name_stays_text():
    Path("a.csv.pgp").rename("[red]\x1b]0;x.pgp")

    status, screen = on_a_terminal("decrypt", ".", "out/", "--pattern", "*.pgp", "--transform", "{}", *KEY)

    assert status == 0
    assert b"Succeeded in" in screen
    assert b'"delimiter":";"' in screen
    assert rb"[red]\x1b]0;x.pgp" in screen


def test_on_a_terminal_an_error_names_the_option_and_not_the_property():
    status, screen = on_a_terminal("decrypt", "a.csv.pgp", "out/")

    assert status == 2
    assert b"--key is missing (or --passphrase-file alone" in screen


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupt_leaves_nothing(folder, interrupt):
    with Path("zeros").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    before = set(folder.rglob("*"))
    with subprocess.Popen(
        [COMMAND, "encrypt", "zeros", "out/", "--recipient", "signer.asc"], stdout=subprocess.PIPE
    ) as process:
        while not list(folder.glob(".*.part")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(interrupt)
        reply = json.loads(process.communicate()[0])

    assert (process.returncode, reply["error"]["code"]) == (1, "Cancelled")
    assert set(folder.rglob("*")) == before


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_operation_has_a_command(operation):
    status, text = run(operation, "--help")

    assert status == 0
    assert "--run-id" in text
