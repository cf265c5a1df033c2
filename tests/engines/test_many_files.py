"""A table of more files than one listing of a bucket has."""

import pyarrow as pa
import pyarrow.parquet as pq

from lake.days import D1, D2, D3
from support.lake import LakeTable


def test_a_table_of_more_files_than_a_listing_has(lalian, bucket):
    """With the least memory, 50 rows this wide fill a file."""
    on_s3 = LakeTable(lalian, "dw/zip", bucket)
    keys = 58_000
    load = lalian.folder / "wide.parquet"
    with pq.ParquetWriter(load, pa.schema({"id": pa.int64(), "v": pa.string()}), use_dictionary=False) as writer:
        for first in range(0, keys, 100):
            writer.write_table(pa.table({"id": range(first, first + 100), "v": ["x" * 60_000] * 100}))
    on_s3.merge(D1, load, "--key", "id", "--memory", "64MB")
    first_files = set(on_s3.names("data"))
    assert len(first_files) > 1000
    on_s3.merge(D2, ["id,v", "1,a", f"{keys - 1},b"])
    bucket.write("dw/zip/data/rows-000002-ffffffffffff-0000.parquet", b"of a writer that died")
    on_s3.merge(D3, ["id,v", "-1,c"])
    assert len(on_s3.names("data")) == len(first_files) + 4
    assert len(on_s3.delta().file_uris()) == len(list(on_s3.iceberg().scan().plan_files())) == len(first_files) + 2
    assert on_s3.iceberg_rows(f"id = {keys - 1}")["end_time"].sort().to_pylist() == [D1, "9999-12-31"]
    assert on_s3.run("check", "--json").json()["rows"] == keys + 3
