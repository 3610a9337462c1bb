"""What is true of the routes whatever the operation."""

import json
import uuid

import pytest
import requests

from adf_callbacks import __version__
from adf_callbacks.operations import OPERATIONS
from devstack.fakes.callback import CallbackReceiver

TABLE = b"id,name\n1,Ada\n"


@pytest.fixture
def body(box):
    box.put("in/a.csv", TABLE)
    return {"source": box / "in/", "destination": box / "out/", "runId": str(uuid.uuid4())}


@pytest.mark.parametrize(
    "route", ["POST decrypt", "POST jobs/decrypt", f"POST jobs/{'0' * 48}/cancel", "GET health", "GET openapi.json"]
)
def test_every_route_but_the_status_url_needs_the_key(stack, route):
    method, path = route.split()

    assert requests.request(method, f"{stack.base_url}/{path}", timeout=30).status_code == 401


@pytest.mark.parametrize("path", ["decrypt", "jobs/decrypt"])
@pytest.mark.parametrize("data", [b"", b"[]", b"System.Collections.Generic.List", b'"text"', b"\xff", b"[" * 5000])
def test_a_body_that_is_no_object_gets_a_json_400(adf, path, data):
    response = adf.send("POST", path, data=data)

    assert (response.status_code, response.json()["error"]["code"]) == (400, "InvalidRequest")


def test_an_unknown_operation_lists_the_known_ones(call):
    outcome = call("decrpyt", {})

    assert outcome.status == 404
    assert "decrypt" in outcome.reply["error"]["message"]


def test_a_body_encoded_twice_is_accepted(call, body):
    assert call("transform", json.dumps(body)).reply["count"] == 1


def test_health_and_the_api_document(adf):
    health = adf.send("GET", "health").json()
    paths = adf.send("GET", "openapi.json").json()["paths"]

    assert (health["version"], health["storage"], health["secrets"]) == (__version__, "ok", "ok")
    assert health["engines"]["gpg"].startswith("2.")
    assert {f"/{name}" for name in OPERATIONS} | {f"/jobs/{name}" for name in OPERATIONS} <= paths.keys()


def test_the_status_url_holds_no_key_and_shows_no_request(stack, adf, body):
    started = requests.post(f"{stack.base_url}/jobs/transform?code={stack.function_key}", json=body, timeout=30)
    job = started.json()

    assert started.status_code == 202
    assert started.headers["Location"] == job["statusQueryGetUri"] == f"{stack.base_url}/jobs/{job['id']}"
    assert int(started.headers["Retry-After"]) > 0
    status = adf.wait(job["statusQueryGetUri"]).json()
    assert status.keys() == {"id", "runtimeStatus", "customStatus", "output"}
    assert status["runtimeStatus"] == "Completed"
    assert status["customStatus"] == {
        "filesDone": 1,
        "filesTotal": 1,
        "bytesDone": len(TABLE),
        "bytesTotal": len(TABLE),
    }
    assert adf.send("POST", f"jobs/{job['id']}/cancel").json()["cancelled"] is False
    assert adf.wait(job["statusQueryGetUri"]).status_code == 200
    assert adf.send("POST", "jobs/transform", json=body).json()["id"] != job["id"]


def test_a_failed_job_is_never_a_2xx(adf, body):
    started = adf.send("POST", "jobs/transform", json=body | {"minFiles": 2}).json()

    ended = adf.wait(started["statusQueryGetUri"])

    assert (ended.status_code, ended.json()["runtimeStatus"]) == (422, "Failed")
    assert ended.json()["error"]["code"] == "TooLittleData"


@pytest.mark.parametrize("job_id", ["0" * 48, "nonsense", "..%2F..%2Fclaims"])
def test_an_unknown_job_is_404(adf, job_id):
    assert adf.send("GET", f"jobs/{job_id}").status_code == 404
    assert adf.send("POST", f"jobs/{job_id}/cancel").status_code == 404


def test_a_webhook_is_called_back_in_adfs_shape_after_a_retry(adf, body):
    with CallbackReceiver(fail_times=1) as webhook:
        assert adf.send("POST", "jobs/transform", json=body | {"callBackUri": webhook.callback_uri}).status_code == 202
        posted = webhook.wait()

    assert posted.headers["Content-Type"] == "application/json"
    assert posted.json().keys() == {"Output", "StatusCode"}
    assert (posted.json()["StatusCode"], posted.json()["Output"]["count"]) == ("200", 1)


def test_a_webhook_hears_of_a_failure(adf, body):
    with CallbackReceiver() as webhook:
        adf.send("POST", "jobs/transform", json=body | {"callBackUri": webhook.callback_uri, "minFiles": 2})
        posted = webhook.wait().json()

    assert (posted["StatusCode"], posted["Error"]["ErrorCode"]) == ("422", "TooLittleData")


def test_a_callback_host_that_is_not_listed_is_refused_before_any_work(adf, box, body):
    outcome = adf.job("transform", body | {"callBackUri": "https://callbacks.example/secret-token"})

    assert outcome.code == "NotAllowed"
    assert "secret-token" not in json.dumps(outcome.reply)
    assert box.names("out/") == []


def test_the_longest_run_id_fits_a_records_name(call, body):
    assert call("transform", body | {"runId": "界" * 128}).status == 200


def test_each_call_leaves_a_record_under_its_run_id(call, box, body):
    good = call("transform", body | {"modifiedFrom": "2020-01-01T00:00:00Z"}).reply
    call("transform", body | {"minFiles": 2})

    results = box.account.get_container_client("adf-callbacks-results")
    names = results.list_blob_names(name_starts_with=f"runs/{body['runId']}/")
    records = {
        record["status"]: record for record in (json.loads(results.download_blob(name).readall()) for name in names)
    }
    assert records["Failed"]["error"]["code"] == "TooLittleData"
    assert records["Succeeded"] == json.loads(box.read(good["record"]))
    assert records["Succeeded"]["formatVersion"] == 1
    assert records["Succeeded"]["modifiedFrom"] == "2020-01-01T00:00:00Z"
    assert records["Succeeded"]["value"] == good["value"]
    assert records["Succeeded"]["monitorUrl"].endswith(f"/monitoring/pipelineruns/{body['runId']}")
