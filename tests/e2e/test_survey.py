import re

import pytest

from devstack.fakes.storage_proxy import StorageProxy, storage_error
from tests.operations.calling import run_here

CSV = b"account,amount\n007,12.50\n008,3\n"


def test_a_survey_and_then_a_transform_with_its_schema(call, box, partner, key):
    box.put_all({f"in/2024/{month:02}/orders_2024{month:02}01.csv": CSV for month in range(1, 19)})
    box.put("in/2024/07/orders_20240701.csv", b"amount,account\n1,009\n")
    box.put_all({"in/ACH.20240101.dat": partner.encrypt(CSV, key), "in/old.csv": CSV})
    box.client.get_blob_client("in/old.csv").set_standard_blob_tier("Archive")

    reply = call("survey", {"source": box / "in/"}).reply

    assert (reply["status"], reply["files"], reply["filesRead"], reply["differing"]) == ("Succeeded", 20, 20, 2)
    orders, ach, old = reply["value"]
    assert (orders["pattern"], orders["adfFormat"]) == ("*/*/orders_*.csv", "DelimitedText")
    assert orders["differingFiles"] == [{"file": "2024/07/orders_20240701.csv", "reordered": True}]
    assert [field["type"] for field in orders["schema"]["fields"]] == ["string", "number"]
    assert (ach["detected"]["format"], "`decrypt`" in ach["notes"][0]) == ("pgp", True)
    assert "archive tier" in old["problem"]

    selection = {"source": box / "in/", "pattern": orders["pattern"], "recursive": True}
    outcome = call("transform", selection | {"destination": box / "out/", "transform": {"schema": orders["schema"]}})
    assert (outcome.status, outcome.reply["count"]) == (200, 18)
    assert box.get("out/2024/01/orders_20240101.txt") == CSV


def test_estimate(call, box):
    assert call("estimate", {"size": "100 TB", "bandwidth": "10 Gbps", "window": "8 h"}).reply["seconds"] == 80_000
    assert call("estimate", {"size": "100 TB", "bandwidth": "10 gbps"}).code == "InvalidRequest"

    box.put_all({"in/a": b"x" * 400, "in/sub/b": b"x" * 600})
    reply = call("estimate", {"source": box / "in/", "size": "", "bandwidth": "800 bps"}).reply
    assert (reply["seconds"], reply["files"], reply["maxDataIntegrationUnits"]) == (10, 2, 8)
    assert call("estimate", {"source": box / "typo/", "bandwidth": "1 Gbps"}).code == "SourceNotFound"


def test_a_mistyped_subfolder_is_not_an_estimate_of_nothing(adf, box):
    box.put("in/sub/a.csv", b"a")
    body = {"source": box / "in/", "bandwidth": "1 Gbps"}
    assert adf.direct("estimate", body | {"files": [{"name": "Sub", "type": "Folder"}]}).code == "SourceNotFound"
    assert adf.direct("estimate", body | {"files": []}).reply["seconds"] == 0


def test_a_folder_without_its_slash(adf, box):
    box.put("in/a.csv", CSV)
    assert adf.direct("survey", {"source": box / "in"}).code == "SourceNotFound"


def test_a_name_that_cannot_be_reached_is_described(adf, box):
    box.put("in/a//b.csv", CSV)
    assert "between slashes" in adf.direct("survey", {"source": box / "in/"}).reply["value"][0]["problem"]


@pytest.fixture
def proxy(azurite, configure):
    with StorageProxy(azurite.blob_url, seed=2) as running:
        configure(data_storage=running.connection_string)
        yield running


def test_only_the_start_of_a_large_file_is_read(proxy, box):
    box.put("big.csv", b"id,name\n" + b"1234567,abcdefg\n" * 750_000)

    reply = run_here("survey", source=f"{proxy.blob_url}/{box / 'big.csv'}")

    assert reply["value"][0]["columns"] == ["id", "name"]
    ranges = [re.findall(r"\d+", request.headers["x-ms-range"] or "0-0") for request in proxy.requests]
    assert sum(int(end) - int(start) for start, end in ranges) <= 2 * 2**20
    assert [request.method for request in proxy.requests].count("GET") == 2


def test_paged_listings_on_a_bad_network_with_a_forbidden_file(proxy, box, monkeypatch):
    box.put_all({f"in/a_{number}.csv": CSV for number in range(20)})
    monkeypatch.setattr("adf_callbacks.storage.blob.LISTING_PAGE", 3)
    refusal = storage_error(403, "AuthorizationPermissionMismatch", "No.")
    proxy.one_in, proxy.hook = 6, lambda request: refusal if request.path.endswith("a_7.csv") else None
    source = f"{proxy.blob_url}/{box / 'in/'}"

    [found] = run_here("survey", source=source)["value"]

    assert (found["files"], found["filesRead"], found["differing"]) == (20, 20, 1)
    assert "refused access" in found["differingFiles"][0]["problem"]
    assert run_here("estimate", source=source, bandwidth="1 Gbps")["bytes"] == 20 * len(CSV)
    assert proxy.injected
    assert any(request.query.get("marker") for request in proxy.requests)
