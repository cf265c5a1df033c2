"""The orders tutorial: a nightly Sqoop line into ODS on HDFS, then a zipper table by lalian and one by SQL."""

from support import tutorial
from support.rows import csv_line, parse_csv
from warehouse.engines import Script
from warehouse.hdfs import configure_hadoop

# The tutorial's orders have no decimal, date or Chinese text, so each gets some.
EXTRAS = {
    "30001": ("999999999.99", "2026-03-08", "请尽快发货，谢谢 🙏"),
    "30002": ("-0.01", "1969-12-31", 'say "hi", \\ twice'),
    "30003": ("0.00", "2024-02-29", ""),
    "30004": ("131072.01", "9999-12-31", "null"),
}
COLUMNS = {
    "order_id": "bigint",
    "order_date": "timestamp",
    "user_id": "bigint",
    "order_money": "double",
    "order_type": "int",
    "order_status": "int",
    "pay_id": "bigint",
    "update_time": "timestamp",
    "fee": "decimal(11,2)",
    "deliver_on": "date",
    "note": "string",
}
NAMES = ", ".join(COLUMNS)
DECLARED = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
TABS = "row format delimited fields terminated by '\\t'"

NIGHTLY_SQL = f"""
    insert overwrite table by_sql
    select {", ".join(f"zip.{name}" for name in COLUMNS)}, zip.start_time,
        if(today.order_id is not null and zip.end_time = '9999-12-31', string(date_add('{{day}}', -1)), zip.end_time)
    from by_sql zip left join (select order_id from ods where dt = '{{day}}') today on zip.order_id = today.order_id
    union all
    select {NAMES}, '{{day}}', '9999-12-31' from ods where dt = '{{day}}'
"""

EXPORTS = {
    "text": ["--format", "text"],
    "orc": ["--format", "orc", "--decimals-as-strings"],
    "parquet": ["--format", "parquet"],
}


def with_extras(line):
    (row,) = parse_csv(line)
    return (*row[:8], *EXTRAS.get(row[0], [None] * 3), *row[8:])


def sqoop_line(day, partition):
    """As in the course's script, the target has no scheme: it is on the cluster of the Hadoop configuration."""
    window = f"between '{day} 00:00:00' and '{day} 23:59:59'"
    query = f"select {NAMES} from user_order where (order_date {window} or update_time {window}) and $CONDITIONS"
    return [
        *("--target-dir", partition.path, "--delete-target-dir", "--num-mappers", "1"),
        *("--fields-terminated-by", "\\t", "--query", query, "--null-string", "\\\\N", "--null-non-string", "\\\\N"),
    ]


def test_table_its_exports_and_the_tutorials_sql_have_the_same_rows(lalian, sqoop, hdfs, hdfs_table, spark, hive):
    database = sqoop.database
    database.execute(tutorial.MYSQL_TABLE)
    database.execute("alter table user_order add fee decimal(11,2), add deliver_on date, add note text")
    configure_hadoop(lalian, {"fs.defaultFS": hdfs.cluster.address})
    sqoop.target = []
    spark.run(
        f"create external table ods ({DECLARED}) partitioned by (dt string) {TABS} location '{hdfs / 'ods'}'",
        f"create table by_sql ({DECLARED}, start_time string, end_time string) {TABS}",
    )
    types = ",".join(f"{name}={kind}" for name, kind in COLUMNS.items())
    options = ["--key", "order_id", "--types", types, "--timestamps", "string"]

    for day in tutorial.DAYS:
        database.put("user_order", map(with_extras, tutorial.changes(day)))
        partition = hdfs / f"ods/{day.replace('-', '')}"
        sqoop.run(*sqoop_line(day, partition))
        assert partition.entries() == ["_SUCCESS", "part-m-00000"]
        hdfs_table.run("merge", str(partition), "--date", day, "--columns", ",".join(COLUMNS), *options)
        spark.run(f"alter table ods add partition (dt = '{day}') location '{partition}'", NIGHTLY_SQL.format(day=day))

    folders = {"zip": hdfs_table.folder}
    for name, flags in EXPORTS.items():
        folders[f"as_{name}"] = hdfs / name
        hdfs_table.run("export", str(hdfs / name), *flags)
    expected = sorted(csv_line(with_extras(line)) for line in tutorial.ZIPPER)
    assert spark.lines("select * from by_sql") == expected
    for name, folder in folders.items():
        spark.run(*Script.of(lalian, str(folder), "--name", name).ddl())
        assert spark.lines(f"select * from {name}") == expected, name
        assert hive.lines(name) == expected, name
    hdfs_table.run("check")
