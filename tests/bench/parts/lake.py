"""Lake tables: a day on S3, and how long a table takes to open as it ages."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deltalake import DeltaTable

from bench import report
from bench.measure import Contender, Cost, in_turns, peer, process
from bench.oracle import Oracle, require, zipper_sql
from bench.rivals import Rivals
from bench.settings import Settings, remove
from bench.tables import built, lalian
from bench.workload import Workload, day, scan
from support.gateway import Answer, Request, gateway_to
from support.lake import delta_options
from support.s3 import Bucket, running_s3

DELAY_SECONDS = 0.03


@dataclass(frozen=True)
class Writer:
    """Takes day 1 into its table, at an address and with an environment."""

    name: str
    table: Path
    merge: Callable[[str, Mapping[str, str]], Cost]


def on_s3(settings: Settings) -> None:
    """a tail day on a real S3 server, near and 30 ms away, beside delta-rs"""
    workload = Workload(settings, settings.rows)
    oracle, delta = Oracle(workload), workload.delta("tail")
    expected = oracle.expected(zipper_sql(scan(workload.base()), {1: scan(delta)}))

    def load(table: Path) -> None:
        lalian(settings, "merge", table, workload.base(), "--date", day(0), "--key", "orderId", "--layout", "lake")

    def merge(table: str, env: Mapping[str, str]) -> Cost:
        return process(settings, settings.binary, "merge", table, delta, "--date", day(1), env=env).cost

    writers = [Writer("lalian", built(settings, workload, "lake-table", load), merge)]
    if "delta-rs" in settings.peers:
        theirs = Rivals(settings, workload, delta, oracle, expected).delta_table()
        writers.append(Writer("delta-rs", theirs, lambda at, env: peer(settings, "delta_rs_merge", at, delta, env=env)))
    traffic: dict[str, list[object]] = {}

    def near(writer: Writer, bucket: Bucket) -> Cost:
        return writer.merge(bucket.url("zip"), delta_options(bucket.port))

    def far(writer: Writer, bucket: Bucket) -> Cost:
        with gateway_to(bucket.port) as gateway:

            def late(request: Request) -> Answer:
                time.sleep(DELAY_SECONDS)
                return gateway.forward(request)

            gateway.answer = late
            cost = writer.merge(bucket.url("zip"), delta_options(gateway.port))
        sizes = map(report.megabytes, (gateway.sent_bytes(), gateway.answered_bytes))
        traffic[writer.name] = [writer.name, len(gateway.requests), *sizes]
        return cost

    def turn(port: int, writer: Writer, reach: Callable[[Writer, Bucket], Cost]) -> Cost:
        with _bucket_with(writer.table, port) as bucket:
            cost = reach(writer, bucket)
            bucket.download(settings.out, "zip/")
        live = (Path(uri.removeprefix("file://")) for uri in DeltaTable(settings.out).file_uris())
        require(oracle.of_files(live), expected, writer.name)
        return cost

    def copy(port: int) -> Cost:
        with _bucket_with(writers[0].table, port) as bucket:
            return peer(settings, "s3_copy", bucket.name, *bucket.listing("zip/data/"), env=delta_options(port))

    with running_s3(under=settings.work) as port:
        contenders = [
            Contender(writer.name + how, partial(turn, port, writer, reach))
            for how, reach in (("", near), (", 30 ms a request", far))
            for writer in writers
        ]
        if "copy" in settings.peers:
            contenders.append(Contender("the server's copy of lalian's files", partial(copy, port)))
        costs = in_turns(settings, contenders)
    size = report.megabytes(sum(file.stat().st_size for file in writers[0].table.glob("data/*")))
    report.publish(settings, "s3", settings.rows, f"Merge, tail, on S3: {settings.rows:,} rows in {size} MB", costs)
    report.table("Its traffic", ["", "requests", "sent MB", "received MB"], traffic.values())


@contextmanager
def _bucket_with(table: Path, port: int) -> Iterator[Bucket]:
    bucket = Bucket(port)
    bucket.upload(table, "zip")
    yield bucket
    bucket.remove(bucket.listing())


def opening(settings: Settings) -> None:
    """how long delta-rs and pyiceberg take to list a lake table's files, after a week and after a year"""
    folder = settings.work / "ageing"
    remove(folder)
    folder.mkdir()
    contenders = []
    for days in (7, settings.days):
        table, load = folder / str(days), folder / "load.csv"
        for number in range(days):
            load.write_text("id,v\n" + "".join(f"{(number * 50 + key) % 1000},{number}\n" for key in range(100)))
            flags = ["--date", day(number), "--key", "id", "--layout", "lake"]
            process(settings, settings.binary, "merge", table, load, *flags, sync=False)
        opened = DeltaTable(table)
        require(opened.count(), 100 * days, "delta-rs")
        for reader in ("delta_rs", "pyiceberg"):
            name = f"{reader.replace('_', '-')}, {days} days in {len(opened.file_uris())} files"
            contenders.append(Contender(name, partial(peer, settings, f"{reader}_open", table)))
    report.publish(settings, "lake-open", settings.days, "Opening a lake table", in_turns(settings, contenders))
    remove(folder)
