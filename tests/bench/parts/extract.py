"""A whole table from a real MySQL server, on the same cores, over loopback TCP without TLS."""

import os
import subprocess
from pathlib import Path
from urllib.parse import quote

from bench import report
from bench.measure import Contender, Cost, in_turns, peer, process
from bench.oracle import Oracle, require
from bench.settings import BenchError, Settings, cached, say
from bench.workload import TYPES, Workload, day, scan, write
from support.database import Database
from support.servers import LOOPBACK, PASSWORD, READER, running

LOGIN = {"MYSQL_PWD": PASSWORD}
CONFIG = """time_zone = "UTC"

[source]
url = "{url}"

[[table]]
name = "orders"
key = ["orderId"]
created = "createTime"
modified = "modifiedTime"
"""


def run(settings: Settings) -> None:
    """orders from MySQL 8.4 to Parquet, beside connectorx and `mysql --quick`"""
    workload = Workload(settings, settings.extract_rows)
    oracle = Oracle(workload, list(TYPES))
    expected = oracle.expected(f"from {scan(workload.base())}")
    whole_runs: list[Cost] = []

    def lalian() -> Cost:
        (settings.scratch / "lalian.toml").write_text(CONFIG.format(url=database.url()))
        ods = settings.scratch / f"warehouse/ods/orders/dt={day(0)}"
        done = process(settings, settings.binary, "run", "--date", day(0), marker=ods / "_SUCCESS", env=LOGIN)
        if done.until_marker is None:
            raise BenchError(f"lalian run ended before {ods / '_SUCCESS'} was seen")
        require(oracle.of_folder(ods), expected, "lalian's ODS")
        require(oracle.of_folder(settings.scratch / "warehouse/dws/orders_zip"), expected, "lalian's zipper table")
        whole_runs.append(done.cost)
        return done.until_marker

    def connectorx() -> Cost:
        url = database.url(user=f"{READER}:{quote(PASSWORD, safe='')}")
        cost = peer(settings, "connectorx_extract", url, settings.out)
        require(oracle.of_folder(settings.out), expected, "connectorx")
        return cost

    def mysql() -> Cost:
        login = [f"--host={LOOPBACK}", f"--port={database.server.port}", f"--user={READER}", "--get-server-public-key"]
        query = ["--quick", "--batch", "--raw", database.name, "--execute=select * from orders"]
        with settings.out.open("wb") as text:
            cost = process(settings, *_client(), *login, *query, stdout=text.fileno(), env=LOGIN).cost
        rows = f"from read_csv('{settings.out}', delim = '\t', nullstr = 'NULL', all_varchar = true)"
        require(oracle.of_query(rows), expected, "mysql --quick")
        return cost

    peers = {
        "connectorx": Contender("connectorx to Parquet", connectorx),
        "mysql": Contender("mysql --quick to text", mysql),
    }
    contenders = [Contender("lalian run, until ODS has _SUCCESS", lalian)]
    contenders += [peers[name] for name in peers if name in settings.peers]
    with running("mysql", tls=False) as server:
        database = Database(server)
        fill(database, workload)
        costs = in_turns(settings, contenders)
    costs["lalian run, with the zipper table's first load"] = whole_runs
    report.publish(settings, "extract", workload.rows, f"Extraction of {workload.rows:,} rows from MySQL", costs)


def _client() -> list[str]:
    return [str(Path(os.environ["LALIAN_TEST_MYSQLD"]).with_name("mysql")), "--no-defaults"]


def fill(database: Database, workload: Workload) -> None:
    say("filling MySQL")
    query = f"from {scan(workload.base())}"
    options = r"format csv, delimiter '\t', nullstr '\N', header false"
    text = cached(workload.folder / "base.tsv", lambda file: write(query, file, options))
    # The table stays in the server's memory, so that no contender waits for its disk.
    database.execute(f"set global innodb_buffer_pool_size = {max(1 << 30, 256 * workload.rows)}")
    database.execute("set global local_infile = on")
    database.execute("alter instance disable innodb redo_log")
    columns = ", ".join(f"{name} {kind}" for name, kind in TYPES.items())
    database.execute(f"create table orders ({columns}, primary key (orderId))")
    root = [f"--socket={database.server.folder / 'socket'}", "--user=root", "--local-infile", database.name]
    subprocess.run([*_client(), *root, f"--execute=load data local infile '{text}' into table orders"], check=True)
    # Writes the loaded pages out now, and not while a contender is timed.
    database.execute("flush tables orders for export")
    database.execute("unlock tables")
    database.execute("analyze table orders")
