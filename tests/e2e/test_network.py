"""What the storage client takes from its environment, and what it leaves."""

import pytest

from adf_callbacks.storage.blob import Account
from devstack.fakes.storage_proxy import StorageProxy


def test_a_netrc_does_not_replace_the_credential(box, tmp_path, monkeypatch):
    box.put("a", b"12")
    (tmp_path / "netrc").write_text("default login someone password for-another-site")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    assert Account(box.connection_string, True).container(box.name).stat("a").size == 2


@pytest.mark.parametrize(("no_proxy", "requests"), [("", 2), ("127.0.0.1", 0)])
def test_a_proxy_is_used_unless_the_host_is_exempt(azurite, box, monkeypatch, no_proxy, requests):
    box.put("a", b"12")
    with StorageProxy(azurite.blob_url) as proxy:
        monkeypatch.setenv("http_proxy", proxy.blob_url.rpartition("/")[0])
        monkeypatch.setenv("no_proxy", no_proxy)
        container = Account(box.connection_string, True).container(box.name)

        assert container.read(container.stat("a"), 0, 2) == b"12"
        assert len(proxy.requests) == requests
