"""The Bicep, compiled once, together with its sample parameters."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from adf_callbacks.settings import PREFIX, Settings, setting_name
from devstack.tools import ROOT
from tests.infra.definitions import DEFINITIONS, objects_in, properties, references_in

pytestmark = pytest.mark.timeout(600)  # the first test may wait for Bicep to be installed

INFRA = ROOT / "infra"
LEFT_TO_THEIR_DEFAULTS = {
    *("allowed_storage", "secrets_dir", "secret_cache_seconds", "kusto_secrets"),
    *("deadline_seconds", "job_fan_out", "spool_mib", "reader_mib", "unique_keys_mib"),
}


@pytest.fixture(scope="module")
def built(bicep):
    for _ in range(3):  # under emulation, .NET now and then dies of a signal
        command = [*bicep, "build-params", INFRA / "main.bicepparam", "--stdout"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode >= 0:
            break
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(template=json.loads(json.loads(done.stdout)["templateJson"]), messages=done.stderr)


@pytest.fixture
def template(built):
    return built.template


def module(template, name):
    return template["resources"][name]["properties"]


def resources(template, kind):
    return [found for found in objects_in(template) if found.get("type") == kind and not found.get("existing")]


def test_builds_and_lints_with_no_warning(built):
    assert not re.findall(r".*: (?:Warning|Error) .*", built.messages)


def test_the_settings_are_those_that_the_app_reads(template):
    given = set(re.findall(r"'((?:ADF|AZURE)_[A-Z_]+)'", module(template, "app")["parameters"]["settings"]["value"]))
    read = {setting_name(field) for field in Settings.model_fields.keys() - LEFT_TO_THEIR_DEFAULTS}
    assert {name for name in given if name.startswith(PREFIX)} == read
    assert given - read == {"AZURE_CLIENT_ID", "AZURE_AUTHORITY_HOST"}  # azure-identity's own names
    assert template["variables"]["stateContainer"] == Settings.model_fields["state_container"].default


def test_nothing_is_open_to_keys_or_plain_http(template):
    accounts, sites = (
        resources(template, "Microsoft.Storage/storageAccounts"),
        resources(template, "Microsoft.Web/sites"),
    )
    assert (len(accounts), len(sites)) == (2, 1)
    for account in accounts:
        assert account["properties"]["allowSharedKeyAccess"] is account["properties"]["allowBlobPublicAccess"] is False
        assert account["properties"]["supportsHttpsTrafficOnly"] is True
    assert sites[0]["properties"]["httpsOnly"] is True


def test_no_secret_is_an_output(template):
    outputs = [found["outputs"] for found in objects_in(template) if "$schema" in found and "outputs" in found]
    assert len(outputs) > 5
    assert not re.findall(r"list[A-Z]\w*\(|ConnectionString|InstrumentationKey", json.dumps(outputs))


def test_no_role_reaches_past_one_resource(template):
    assignments = resources(template, "Microsoft.Authorization/roleAssignments")
    assert assignments
    assert all("scope" in assignment for assignment in assignments)
    (custom,) = resources(template, "Microsoft.Authorization/roleDefinitions")
    runs = "Microsoft.DataFactory/factories/pipelineruns"
    assert custom["properties"]["permissions"] == [{"actions": [f"{runs}/read", f"{runs}/cancel/action"]}]


def test_no_value_is_random_or_timed_so_that_a_second_deployment_changes_nothing():
    sources = "".join(path.read_text() for path in INFRA.rglob("*.bicep"))
    assert not re.findall(r"newGuid\(|utcNow\(", sources)


def test_no_cloud_is_hard_coded():
    for path in [*INFRA.rglob("*.bicep"), *INFRA.glob("adf/*/*.json")]:
        assert not re.findall(r"azure\.(?:com|net|cn|us)|windows\.net|azurewebsites", path.read_text()), path


def test_every_definition_is_deployed():
    sources = "".join(path.read_text() for path in INFRA.glob("modules/*.bicep"))
    loaded = set(re.findall(r"loadJsonContent\('\.\./adf/(\w+)/(\w+)\.json'", sources))
    assert loaded == {(kind, name) for kind, definitions in DEFINITIONS.items() for name in definitions}


@pytest.mark.parametrize("pipeline", DEFINITIONS["pipeline"])
def test_a_pipeline_is_deployed_after_what_it_names_and_with_real_addresses(template, pipeline):
    deployed = module(template, "pipelines")["template"]["resources"]
    symbols = {re.search(r"'(\w+)'\)]$", found["name"])[1]: symbol for symbol, found in deployed.items()}

    def before(symbol):
        return {earlier for need in deployed[symbol].get("dependsOn", ()) for earlier in (need, *before(need))}

    definition = properties("pipeline", pipeline)
    named = {symbols[name] for kind, name in references_in(definition) if kind in ("dataset", "pipeline")}
    assert named <= before(symbols[pipeline])
    for name, variable in definition.get("variables", {}).items():
        if ".example" in str(variable.get("defaultValue")):
            assert f"'{name}', createObject(" in deployed[symbols[pipeline]]["properties"]


def test_the_deployment_page_has_every_parameter_and_only_real_outputs(template):
    page = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    assert [name for name in template["parameters"] if f"`{name}`" not in page] == []
    assert set(re.findall(r"\$\(output (\w+)\)", page)) <= set(template["outputs"])
