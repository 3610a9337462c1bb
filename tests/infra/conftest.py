import os

import pytest

from devstack import dotnet
from devstack.tools import MissingProgram
from tests.e2e.conftest import azurite, box, key, partner  # noqa: F401 - fixtures


def _needed(find):
    try:
        return find()
    except MissingProgram as advice:
        return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(advice))


@pytest.fixture(scope="session")
def bicep():
    return _needed(dotnet.bicep)


@pytest.fixture(scope="session")
def framework_python():
    return _needed(dotnet.framework_python)
