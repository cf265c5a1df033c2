"""What a night costs when little has changed, and what verification adds to it."""

import json
import re
from datetime import UTC, datetime, timedelta

from bench import report
from bench.measure import Contender, Cost, in_turns, process
from bench.parts.extract import CONFIG, LOGIN, fill
from bench.settings import BenchError, Settings
from bench.workload import Workload, day
from support.database import Database
from support.runner import Argument
from support.servers import running

TABLES = 75
ROWS_EACH = 1000
LARGE_ROWS = 1_000_000


def run(settings: Settings) -> None:
    """a quiet night of 75 tables on MySQL 8.4, with verification and without; and verifying a million rows"""

    def lalian(*arguments: Argument) -> tuple[Cost, list[dict[str, object]]]:
        done = process(settings, settings.binary, *arguments, "--json", env=LOGIN)
        return done.cost, [json.loads(line) for line in done.stdout.splitlines()]

    def quiet_night(*, verifies: bool) -> Cost:
        lalian("init", small.url(), "--time-zone", "UTC")
        if not verifies:
            config = settings.scratch / "lalian.toml"
            config.write_text(re.sub("verify_every.*", "", config.read_text()))
        lalian("run", "--date", str(datetime.now(UTC).date() - timedelta(days=2)))
        cost, lines = lalian("run")
        if [(line["status"], "verification" in line) for line in lines] != [("merged", verifies)] * TABLES:
            raise BenchError(f"the night was not as planned: {lines[0]}")
        return cost

    def verification() -> Cost:
        (settings.scratch / "lalian.toml").write_text(CONFIG.format(url=large.url()))
        lalian("run", "--date", day(0))
        cost, (found,) = lalian("verify", "--fix")
        if (found["compared"], found["differing_keys"]) != (LARGE_ROWS, 0):
            raise BenchError(f"the verification was not as planned: {found}")
        return cost

    with running("mysql") as server:
        small, large = Database(server), Database(server)
        _fill_small(small)
        fill(large, Workload(settings, LARGE_ROWS))
        contenders = [
            Contender(f"{TABLES} tables", lambda: quiet_night(verifies=False)),
            Contender(f"{TABLES} tables, each verified", lambda: quiet_night(verifies=True)),
            Contender(f"verify {LARGE_ROWS:,} orders", verification),
        ]
        costs = in_turns(settings, contenders)
    report.costs_table("A nightly run", costs, relative=False)
    report.save(settings, "night", LARGE_ROWS, report.as_json(costs))


def _fill_small(database: Database) -> None:
    columns = "id int primary key, name varchar(40), amount decimal(11,2), create_time datetime, update_time datetime"
    rows = [(number, f"row {number}", number, day(0), day(0)) for number in range(ROWS_EACH)]
    for number in range(TABLES):
        database.execute(f"create table t{number} ({columns})")
        database.put(f"t{number}", rows)
