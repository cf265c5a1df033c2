"""What DuckDB says a result must be, as a count of rows and a sum of their hashes, which no order changes."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from bench.settings import BenchError, cached
from bench.workload import OPEN_END, TYPES, Workload, connect, day

ZIPPER = (*TYPES, "start_time", "end_time")
# For tables in which a check of every column would take longer than what is timed.
KEY_AND_CHANGES = ("orderId", "status", "modifiedTime", "start_time", "end_time")


class Digest(NamedTuple):
    rows: int
    hash_sum: int


def zipper_sql(first: str, later: Mapping[int, str]) -> str:
    """The table after a first load and later days' rows, each of which differs from its key's last."""
    if not later:
        return f"select *, '{day(0)}' as start_time, '{OPEN_END}' as end_time from {first}"
    changes = " union all ".join(f"select *, '{day(number)}' as start_time from {later[number]}" for number in later)

    def end(next_start: str) -> str:
        return f"coalesce(({next_start}::date - 1)::varchar, '{OPEN_END}') as end_time"

    return f"""
        with changes as ({changes})
        select f.*, '{day(0)}' as start_time, {end("next_start")}
        from {first} f left join (select orderId, min(start_time) next_start from changes group by all) using (orderId)
        union all
        select *, {end("(lead(start_time) over (partition by orderId order by start_time))")} from changes"""


class Oracle:
    def __init__(self, workload: Workload, columns: Sequence[str] = ZIPPER) -> None:
        # The casts let a contender choose its own widths for numbers.
        values = ", ".join(f"{name}::{TYPES.get(name, 'varchar')}" for name in columns)
        self._digest = f"count(*), coalesce(sum(hash({values})), 0)"
        self._answers = workload.folder / "answers"
        self._by_content: dict[tuple[int, int], Digest] = {}

    def expected(self, query: str) -> Digest:
        """For a query over the workload's files. They never change, so the answer is kept between runs."""
        name = sha256(f"{self._digest} {query}".encode()).hexdigest()[:16]
        file = cached(self._answers / name, lambda file: file.write_text(json.dumps(self.of_query(query))))
        return Digest(*json.loads(file.read_text()))

    def of_query(self, query: str) -> Digest:
        return Digest(*connect().execute(f"select {self._digest} from ({query})").fetchall()[0])

    def of_files(self, files: Iterable[Path]) -> Digest:
        """Most files recur from turn to turn. A checksum of their bytes is cheaper than decoding them again."""
        contents = {str(file): (file.stat().st_size, _checksum(file)) for file in files}
        unseen = [file for file, content in contents.items() if content not in self._by_content]
        if unseen:
            query = f"select filename, {self._digest} from read_parquet(?, hive_partitioning = false) group by filename"
            found = {file: Digest(*digest) for file, *digest in connect().execute(query, [unseen]).fetchall()}
            self._by_content |= {contents[file]: found.get(file, Digest(0, 0)) for file in unseen}
        digests = [self._by_content[content] for content in contents.values()]
        return Digest(sum(digest.rows for digest in digests), sum(digest.hash_sum for digest in digests))

    def of_folder(self, folder: Path) -> Digest:
        return self.of_files(folder.glob("*.parquet"))


def require(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise BenchError(f"{what} gave a wrong result: {found}, where DuckDB has {expected}")


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
