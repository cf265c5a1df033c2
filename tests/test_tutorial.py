"""The tutorial's three days: from files, from MySQL, and as `lalian demo`."""

import shlex

from support import tutorial
from support.rows import parse_csv
from support.table import Table


def assert_is_the_tutorials_table(table):
    assert list(table.types()) == [*tutorial.COLUMNS, "start_time", "end_time"]
    assert table.lines() == tutorial.ZIPPER
    assert [len(table.slice(day)) for day in tutorial.DAYS] == [3, 5, 7]
    assert len(table.lines(where="end_time = '9999-12-31'")) == 7


def test_three_days_of_files_give_the_tutorials_table(table):
    sizes = []
    for day in tutorial.DAYS:
        table.merge(day, tutorial.load(day), "--key", "order_id")
        sizes.append(len(table.lines()))
    assert sizes == [3, 6, 10]
    assert_is_the_tutorials_table(table)


def test_three_days_in_mysql_give_the_tutorials_table(pipeline, database):
    database.execute(tutorial.MYSQL_TABLE)
    pipeline.init("--time-zone", "UTC")
    table = pipeline.table("user_order")
    sizes = []
    for day in tutorial.DAYS:
        database.put("user_order", parse_csv("\n".join(tutorial.changes(day))))
        pipeline.run(day)
        sizes.append(len(table.lines()))
        assert pipeline.ods_lines(day, "user_order") == tutorial.changes(day)
        assert (pipeline.ods(day, "user_order") / "_SUCCESS").is_file()
    assert sizes == [3, 6, 10]
    assert_is_the_tutorials_table(table)


def test_the_tutorials_own_sql_gives_the_same_table():
    rows = tutorial.zip_with_sql(tutorial.DAYS).execute("select columns(*)::varchar from zip").fetchall()
    assert set(rows) == set(parse_csv("\n".join(tutorial.ZIPPER)))


def test_the_rows_kept_here_are_the_recorded_ones(shared_data):
    recorded = (shared_data("tutorial-orders") / "expected.csv").read_text(encoding="utf-8")
    assert recorded.splitlines()[1:] == tutorial.ZIPPER


def demo_table(lalian, folder):
    (records,) = (lalian.folder / folder).rglob("_lalian")
    return Table(lalian, str(records.parent))


def test_demo_builds_the_table_through_ods(lalian):
    output = lalian("demo", "tour").stdout
    assert_is_the_tutorials_table(demo_table(lalian, "tour"))
    ods_days = sorted(marker.parent.name for marker in (lalian.folder / "tour").rglob("_SUCCESS"))
    assert ods_days == [f"dt={day}" for day in tutorial.DAYS]
    for text in [*tutorial.DAYS, "30001", "30007", "9999-12-31"]:
        assert text in output


def test_demo_can_be_run_again(lalian):
    lalian("demo")
    lalian("demo")
    assert_is_the_tutorials_table(demo_table(lalian, "lalian-demo"))


def test_the_reading_commands_that_demo_suggests_work(lalian):
    lines = (line.strip().removeprefix("$ ") for line in lalian("demo").stdout.splitlines())
    commands = [shlex.split(line, comments=True)[1:] for line in lines if "lalian " in line and "'" not in line]
    reading = [command for command in commands if command[:1] in (["show"], ["log"], ["diff"], ["check"])]
    assert reading
    for command in reading:
        lalian(*command)


def test_demo_keeps_what_its_folder_already_holds(lalian):
    notes = lalian.write("tour/notes.txt", "mine")
    lalian.attempt("demo", "tour")
    assert notes.read_text() == "mine"
