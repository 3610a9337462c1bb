"""Mixed good and bad calls leave the worker as they found it. SOAK_ROUNDS makes the run longer."""

import contextlib
import ctypes
import gzip
import json
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.devstack.waiting import until
from tests.e2e.blobs import zipped

ROUNDS = int(os.environ.get("SOAK_ROUNDS", "3"))


def holdings(stack, temporary, report):
    time.sleep(1)  # threads and children end just after their call does
    worker = psutil.Process(stack.worker_pid)
    report.write_text("")
    worker.send_signal(signal.SIGUSR1)
    until(report.read_text)
    return json.loads(report.read_text()) | {
        "resident megabytes": worker.memory_info().rss // 10**6,
        "threads": worker.num_threads(),
        "pipes and files": sum(not link.startswith("socket:") for link in handles(worker)),
        "sockets": sum(link.startswith("socket:") for link in handles(worker)),
        "children": len(worker.children(recursive=True)),
        "agents": sum(is_its_agent(process, temporary) for process in psutil.process_iter(["name"])),
        "temporary files": len(list(temporary.rglob("*"))),
    }


def is_its_agent(process, temporary):
    """Agents are daemons, known only by the environment that they inherit, which not every user may read."""
    with contextlib.suppress(psutil.Error):
        return process.info["name"] == "gpg-agent" and process.environ().get("TMPDIR") == str(temporary)
    return False


def handles(process):
    return [str(path.readlink()) for path in Path(f"/proc/{process.pid}/fd").iterdir()]


@pytest.mark.timeout(0)
@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs /proc and glibc 2.33")
def test_memory_threads_handles_and_temporary_files_stay_flat(start_stack, box, partner, key, signer, tmp_path):
    temporary, report = tmp_path / "temporary", tmp_path / "heap.json"
    temporary.mkdir()
    stack = start_stack(
        env={"TMPDIR": str(temporary), "HEAP_REPORT": str(report)},
        worker=[sys.executable, "-u", "-m", "tests.e2e.watched_worker"],
    )
    numbers = random.Random(3)
    table = b"id,name\n" + b"".join(b"%d,%x\n" % (row, numbers.getrandbits(160)) for row in range(200_000))
    archive = zipped(a=table[:5_000].rpartition(b"\n")[0], b=b"a,b\n1,2\n")
    stored = ["-z", "0"]
    good = partner.encrypt(table, key, sign_with=signer, options=stored)
    files = {
        "good": (good, None),
        "gzip": (partner.encrypt(gzip.compress(b"a,b\n1,2\n"), key, sign_with=signer, armor=True), None),
        "zip": (partner.encrypt(archive, key, sign_with=signer), None),
        "json": (partner.encrypt(b'[{"a": 1}, {"b": [2]}]', key, sign_with=signer), None),
        "xml": (partner.encrypt(b"<rows><r><a>1</a></r><r><a>2</a></r></rows>", key, sign_with=signer), None),
        "bad-xml": (partner.encrypt(b"<rows><r><a>1</a></r><r>", key, sign_with=signer), "UnreadableTable"),
        "cut": (good[: len(good) // 2], "CorruptMessage"),
        "ragged": (
            partner.encrypt(table.replace(b"\n70000,", b"\n,,"), key, sign_with=signer, options=stored),
            "UnreadableTable",
        ),
        "unsigned": (partner.encrypt(b"a,b\n1,2\n", key), "SignatureInvalid"),
        "for-another": (partner.encrypt(table, signer, options=stored), "NoMatchingKey"),
        "plain": (table, "NotEncrypted"),
    }
    box.put_all({f"in/{name}": message for name, (message, _) in files.items()})

    def mixed_calls(label):
        def one(name, route):
            body = box.decrypt_request(
                files=[name], destination=box / f"{label}/{route}/", signedBy="<KeyVault:partner-key>", transform={}
            )
            assert getattr(stack.adf, route)("decrypt", body).code == files[name][1]

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(one, [*files] * 2, ["direct"] * len(files) + ["job"] * len(files)))

    for warm_up in range(2):
        mixed_calls(f"warm-{warm_up}")
    samples = [holdings(stack, temporary, report)]
    print("\nround", *samples[0], sep=" | ")
    print(0, *samples[0].values(), sep=" | ")
    for number in range(1, ROUNDS + 1):
        mixed_calls(number)
        if number % 10 == 0 or number == ROUNDS:
            samples.append(holdings(stack, temporary, report))
            print(number, *samples[-1].values(), sep=" | ", flush=True)

    before, after = samples[0], samples[-1]
    assert after["heaps"] <= 2
    # Caches, pools of threads and connections, and the allocator grow to their busiest moment and no further.
    slack = {"small objects": 4000, "heap kilobytes": 3000, "resident megabytes": 90, "threads": 6, "sockets": 12}
    assert {
        name: (before[name], count) for name, count in after.items() if count > before[name] + slack.get(name, 0)
    } == {}
