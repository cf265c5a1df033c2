"""A password that is typed in the wrong place is never shown, and a wrong one is tried once."""

import pytest

from support.pipeline import ORDERS
from support.proxy import closed_port
from support.servers import LOOPBACK, on_mysql_alone

DAY = "2026-03-01"

# Each password begins with one and ends with the other, and no quoting or escaping would change them.
ENDS = ["zq7x", "wv9k"]
PASSWORDS = {
    "odd": "zq7x p@s's\":%wv9k",
    "breaks-the-url": "zq7x/?#\\ [0-1].@wv9k",
    "long": "zq7x" * 40 + "wv9k" * 40,
}


@pytest.fixture(params=PASSWORDS.values(), ids=PASSWORDS)
def url(request):
    with closed_port() as port:
        yield f"mysql://reader:{request.param}@{LOOPBACK}:{port}/shop"


def assert_hidden(lalian, *command):
    """Runs the command as it is and at its most talkative, and gives the exit codes."""
    outcomes = [lalian.attempt(*command, *flags) for flags in ([], ["-vv"], ["-vv", "--json"])]
    for outcome in outcomes:
        assert not any(end in outcome.output for end in ENDS), outcome.output
    return {outcome.code for outcome in outcomes}


@pytest.mark.parametrize(
    "command",
    ["run", "verify", "status", "show", "show orders", "run --table", "status --table", "run --config", "run --date"],
)
def test_url_as_a_stray_argument(lalian, url, command):
    with closed_port() as port:
        source = f'[source]\nurl = "mysql://reader@{LOOPBACK}:{port}/shop"'
        lalian.write("lalian.toml", f'time_zone = "UTC"\n{source}\n[[table]]\nname = "orders"\nkey = ["id"]\n')
        assert assert_hidden(lalian, *command.split(), url) <= {1, 2}


@on_mysql_alone
def test_url_as_a_table_given_to_init(lalian, pipeline, source, url):
    assert assert_hidden(lalian, "init", source.url(), url) <= {1, 2}


@on_mysql_alone
@pytest.mark.parametrize(
    ("key", "is_list"), [("source", False), ("servers", True), ("servers", False), ("name", False)]
)
def test_url_as_a_setting_of_a_table(lalian, pipeline, source, url, key, is_list):
    pipeline.configure({**ORDERS, key: [url] if is_list else url}, retries=0)
    assert assert_hidden(lalian, "run", "--date", DAY) == {1}
    assert_hidden(lalian, "verify")
    assert_hidden(lalian, "status")


@on_mysql_alone
@pytest.mark.parametrize("command", [["run", "--date", "2026-03-02"], ["verify"]], ids=["run", "verify"])
def test_wrong_password_makes_one_failed_login_however_many_tables_there_are(lalian, pipeline, source, command):
    pipeline.configure(*({**ORDERS, "name": f"copy{number}", "source": "orders"} for number in range(5)), connections=2)
    pipeline.run(DAY)
    lalian.env["MYSQL_PWD"] = "wr0ng-guess"
    with source.overhearing() as heard:
        lalian.refuses(*command, naming=["password"])
    assert sum("Access denied" in entry for entry in heard) == 1
