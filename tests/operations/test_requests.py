"""Requests as ADF sends them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adf_callbacks.errors import InvalidRequest, LimitExceeded
from adf_callbacks.operations import OPERATIONS, load_operation
from adf_callbacks.operations.parsing import MAX_BODY_BYTES, MAX_BODY_COMMAS, parse_body
from adf_callbacks.runner.direct import read_request

VALID = {"source": "inbound/a/", "destination": "staging/a/", "privateKey": "<KeyVault:key>"}


def problems(body, operation="decrypt"):
    with pytest.raises(InvalidRequest) as raised:
        read_request(operation, body)
    assert operation in raised.value.message
    found = {problem["property"]: problem["problem"] for problem in raised.value.details["problems"]}
    assert all(name in raised.value.message for name in found)
    return found


def test_one_error_names_every_bad_property():
    found = problems(
        {"destinaton": "staging/", "overwrite": "maybe", "minFiles": -1, "transform": {"skipRows": "x", "colour": 1}}
    )

    assert found.keys() == {
        *("source", "destination", "destinaton", "privateKey", "overwrite", "minFiles"),
        *("transform.skipRows", "transform.colour"),
    }
    assert "did you mean `destination`" in found["destinaton"]


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"transform": {"output": {"delimeter": "|"}}}, "did you mean `delimiter`"),
        ({"callBackUri": "https://a.svc.datafactory.azure.com/"}, "only the job route"),
    ],
)
def test_an_unknown_property_gets_a_hint(change, hint):
    [problem] = problems(VALID | change).values()

    assert hint in problem


@pytest.mark.parametrize(("name", "entry", "most"), [("files", "a", 250_000), ("privateKey", "<KeyVault:key>", 32)])
def test_the_length_of_a_list_is_limited(name, entry, most):
    assert len(read_request("decrypt", VALID | {name: [entry] * most}).to_json()[name]) == most
    assert problems(VALID | {name: [entry] * (most + 1)}) == {name: f"may have {most:,} entries at most"}


def test_strings_stand_for_what_they_spell():
    typed = {
        "overwrite": True,
        "minFiles": 2,
        "files": ["a"],
        "privateKey": ["<KeyVault:key>"],
        "transform": {"header": False},
    }
    spelt = {name: json.dumps(value) for name, value in typed.items()} | {"overwrite": "True"}

    assert read_request("decrypt", VALID | spelt) == read_request("decrypt", VALID | typed)


@pytest.mark.parametrize("name", ["passphrase", "transform", "pattern", "overwrite", "onError", "minRows", "runId"])
@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_option_is_unset(name, blank):
    assert read_request("decrypt", VALID | {name: blank}) == read_request("decrypt", VALID)


@pytest.mark.parametrize("name", ["signedBy", "files", "modifiedFrom", "modifiedTo", "source", "privateKey"])
@pytest.mark.parametrize("blank", ["", "  ", None])
def test_a_blank_never_drops_a_check_or_widens_the_work(name, blank):
    assert [found.partition(".")[0] for found in problems(VALID | {name: blank})] == [name]


@pytest.mark.parametrize(
    "change",
    [
        *({"signedBy": empty} for empty in ([], "[]", [""])),
        *({"transform": {"schema": empty}} for empty in ("", None, {}, "{}", {"fields": []})),
        {"minRows": 1},
        {"modifiedFrom": "01/02/2027 10:00:00"},
        {"modifiedFrom": 1_700_000_000},
        {"modifiedFrom": "2027-01-02", "modifiedTo": "2027-01-01"},
        {"files": ["../../adf-callbacks-jobs/x"]},
        {"source": "inbound/../adf-callbacks-jobs/"},
        {"source": "inbound//"},
        {"source": "https://acme.blob.core.windows.net/inbound/a?sig=token"},
        {"source": "file:///etc/passwd"},
    ],
    ids=str,
)
def test_refused(change):
    assert len(problems(VALID | change)) == 1


@pytest.mark.parametrize("name", ["privateKey", "passphrase", "signedBy"])
@pytest.mark.parametrize("pasted", ["hunter2", "[hunter2", "<KeyVault:a> hunter2", "<KeyVault:../hunter2>"])
def test_a_secret_in_place_of_its_placeholder_is_refused_and_not_echoed(name, pasted):
    assert "hunter2" not in str(problems(VALID | {name: pasted}))


def test_the_size_of_a_body_is_limited():
    assert parse_body(b"\xef\xbb\xbf{}".ljust(MAX_BODY_BYTES), "It") == {}
    with pytest.raises(LimitExceeded):
        parse_body(b"{}".ljust(MAX_BODY_BYTES + 1), "It")


def test_the_values_in_a_body_are_limited_but_the_most_child_items_fit():
    longest = VALID | {"files": [{"name": "a", "type": "File"}] * 250_000}

    assert parse_body(json.dumps(longest).encode(), "It") == longest
    assert parse_body(b'{"a": [%b1]}' % (b"1," * MAX_BODY_COMMAS), "It")
    with pytest.raises(LimitExceeded):
        parse_body(b'{"a": [%b1]}' % (b"1," * (MAX_BODY_COMMAS + 1)), "It")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("operation", OPERATIONS)
@given(data=st.data())
def test_any_values_give_a_request_or_a_400(operation, data):
    model = load_operation(operation).request_model
    names = st.sampled_from([field.alias for field in model.model_fields.values()])
    body = data.draw(st.dictionaries(names, JSON | JSON.map(json.dumps), max_size=4))

    try:
        assert isinstance(read_request(operation, body), model)
    except InvalidRequest as refusal:
        named = refusal.details["problems"]
    else:
        named = None
    assert named != []
