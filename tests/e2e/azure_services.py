"""A stack and a CLI whose identity and services are fakes."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from adf_callbacks.settings import setting_name
from devstack.adf import Adf
from devstack.stack import Stack

needs_own_host = pytest.mark.skipif(bool(os.environ.get("TEST_STACK")), reason="needs a host that the test controls")


def environment(*fakes, **settings):
    named = {setting_name(name): str(value) for name, value in settings.items()}
    return {name: value for fake in fakes for name, value in fake.env.items()} | named


def with_netrc(folder):
    """A login for every host, which must not be sent in place of a token."""
    (folder / "netrc").write_text("default login someone password for-another-site")
    return {"NETRC": str(folder / "netrc")}


@contextmanager
def running(folder, azurite, env, **options):
    with Stack(folder, azurite=azurite, env=env, **options) as stack:
        stack.adf = Adf(stack.base_url, stack.function_key)
        yield stack


def cli(env, *arguments):
    """The exit code and the reply."""
    program = Path(sys.executable).with_name("adf-callbacks")
    done = subprocess.run([program, *arguments], env=os.environ | env, stdout=subprocess.PIPE)
    return done.returncode, json.loads(done.stdout)
