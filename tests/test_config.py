"""Mistakes in lalian.toml are named before any server is asked."""

import pytest

from support.proxy import closed_port
from support.servers import LOOPBACK

CONFIG = """
time_zone = "UTC"

[source]
url = "mysql://reader@{address}/shop"
tls = "disabled"

[[table]]
name = "orders"
key = ["id"]
modified = "updated_at"
"""

# The text to replace, its replacement, and what the message must name.
MISTAKES = {
    "unknown-top-level-key": ("time_zone", "timezone", "timezone"),
    "unknown-source-key": ("tls =", "ssl =", "ssl"),
    "unknown-table-key": ("modified =", "modifed =", "modifed"),
    "unknown-zone": ('"UTC"', '"Asia/Atlantis"', "Asia/Atlantis"),
    "unknown-tls-mode": ('"disabled"', '"maybe"', "maybe"),
    "not-a-mysql-url": ("mysql://", "postgres://", "mysql://"),
    "no-key": ('key = ["id"]', "", "key"),
    "bad-table-option": ('key = ["id"]', 'key = ["id"]\ninterval = "ajar"', "ajar"),
    "table-listed-twice": ("[[table]]", '[[table]]\nname = "orders"\nkey = ["id"]\n[[table]]', "orders"),
    "not-toml": ("[source]", "[source", "line 4"),
}


@pytest.fixture
def config():
    with closed_port() as port:
        yield CONFIG.format(address=f"{LOOPBACK}:{port}")


@pytest.mark.parametrize(("right", "wrong", "named"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_named_and_nothing_is_written(lalian, config, right, wrong, named):
    lalian.write("lalian.toml", config.replace(right, wrong))
    lalian.refuses("run", "--date", "2026-03-01", naming=["lalian.toml", named])
    assert not (lalian.folder / "warehouse").exists()


def test_password_put_in_the_config_is_refused_and_not_shown(lalian, config):
    lalian.write("lalian.toml", config.replace("[source]", '[source]\npassword = "s3cr3t"'))
    assert "s3cr3t" not in lalian.refuses("run", "--date", "2026-03-01", naming=["password_file"]).output


def test_missing_config_points_to_init(lalian):
    lalian.refuses("run", naming=["lalian.toml", "lalian init"])


def test_range_that_ends_before_it_starts_is_refused(lalian, config):
    lalian.write("lalian.toml", config)
    outcome = lalian.attempt("run", "--from", "2026-03-05", "--to", "2026-03-01")
    assert outcome.code in (1, 2)
    assert "2026-03-05" in outcome.stderr
