"""A lake table under test: written through the command line, read back by delta-rs and by pyiceberg."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.table import StaticTable

from support.rows import connect, csv_line
from support.runner import Lalian
from support.s3 import KEY_ID, REGION, SECRET_KEY, Bucket, variables
from support.table import Table


def delta_options(port: int) -> dict[str, str]:
    return variables(port) | {"AWS_ALLOW_HTTP": "true"}


def arrow_lines(rows: Any, columns: str = "*", where: str = "true") -> list[str]:
    with connect() as database:
        database.register("found", rows)
        selection = f"select columns(*)::varchar from (select {columns} from found where {where})"
        return sorted(map(csv_line, database.execute(selection).fetchall()))


class LakeTable(Table):
    """In the bucket if there is one, and else in the working folder."""

    path: Any

    def __init__(self, lalian: Lalian, name: str, bucket: Bucket | None = None) -> None:
        self.lalian = lalian
        self.name = name
        self.bucket = bucket
        self.path = bucket.url(name) if bucket else lalian.folder / name

    def delta(self) -> Any:
        return DeltaTable(str(self.path), storage_options=delta_options(self.bucket.port) if self.bucket else None)

    def delta_rows(self, where: str = "true") -> Any:
        rows = QueryBuilder().register("t", self.delta()).execute(f"select * from t where {where}")
        return pa.RecordBatchReader.from_stream(rows).read_all()

    def iceberg(self) -> Any:
        settings = {"s3.access-key-id": KEY_ID, "s3.secret-access-key": SECRET_KEY, "s3.region": REGION}
        settings["s3.resolve-region"] = "false"
        if self.bucket:
            settings["s3.endpoint"] = variables(self.bucket.port)["AWS_ENDPOINT_URL"]
        return StaticTable.from_metadata(str(self.path), settings)

    def iceberg_rows(self, where: Any = "true") -> Any:
        return self.iceberg().scan(row_filter=where).to_arrow()

    def lines(self, columns: str = "*", where: str = "true") -> list[str]:
        """What both read."""
        lines = arrow_lines(self.delta_rows(), columns, where)
        assert arrow_lines(self.iceberg_rows(), columns, where) == lines
        return lines

    def names(self, folder: str = "") -> list[str]:
        """The paths of the files at any depth."""
        if self.bucket:
            return [key.removeprefix(f"{self.name}/") for key in self.bucket.listing(f"{self.name}/{folder}")]
        return sorted(str(file.relative_to(self.path)) for file in (self.path / folder).rglob("*") if file.is_file())

    def read(self, name: str) -> bytes:
        return self.bucket.read(f"{self.name}/{name}") if self.bucket else Path(self.path / name).read_bytes()

    def fingerprint(self) -> dict[str, str]:
        return {name: self.read(name).hex() for name in self.names() if name != "_lalian/lock"}

    def assert_sound(self) -> None:
        """Both readers have lalian's rows, which must be of text and whole numbers."""
        assert self.lines() == sorted(self.shown("--all"))
        assert self.run("check", "--json").json()["warnings"] == []
