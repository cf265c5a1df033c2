"""The fuzzing fixtures. The table is made once, and each test gets a copy of it and dice of its own."""

import json
import os
import random

import pytest

pytest.register_assert_rewrite("fuzzing.sandbox")

from fuzzing.sandbox import FIRST, ROLES, SECOND, THIRD, Sandbox, commit_in
from support.proxy import closed_port
from support.rows import csv_text
from support.runner import Lalian
from support.servers import LOOPBACK


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A table with every role, a note, and a last commit whose tail is appended but still staged."""
    lalian = Lalian(tmp_path_factory.mktemp("original"))
    for name, lines in {"first.csv": FIRST, "second.csv": SECOND, "third.csv": THIRD}.items():
        lalian.write(name, csv_text(*lines))
    lalian("merge", "zip", "first.csv", "--date", "2026-03-01", *ROLES)
    lalian("merge", "zip", "second.csv", "--date", "2026-03-03", "--in-place")
    _, old, _ = commit_in(lalian.folder)["files"]
    rows = (lalian.folder / f"zip/{old['name']}.parquet").read_bytes()
    lalian.write(f"zip/_lalian/staged/{old['tail']['staged']}.staged", rows[old["tail"]["offset"] :])
    lalian.write("beside.parquet", rows)
    return lalian.folder


@pytest.fixture
def sandbox(tmp_path, original):
    return Sandbox(tmp_path / "sandbox", original)


@pytest.fixture
def dice(request):
    return random.Random(request.node.name + os.environ.get("FUZZ_SEED", ""))


def toml(value):
    """JSON's strings, numbers and lists are TOML's too, and its `null` is one more mistake."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


@pytest.fixture
def config():
    """Writes settings as a lalian.toml whose server refuses every connection."""
    with closed_port() as port:
        fixed = {"source": {"url": f"mysql://reader@{LOOPBACK}:{port}/shop", "retries": 0}, "table": {"name": "orders"}}

        def text(settings):
            lines = []
            for key, value in settings.items():
                written = toml(value | fixed.get(key, {}) if isinstance(value, dict) else value)
                lines.append(f"{key} = [{written}]" if key == "table" else f"{key} = {written}")
            return csv_text(*lines)

        yield text
