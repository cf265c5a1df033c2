"""`--engine spark`, on a real Spark with two executors and a table on HDFS, does just what the local engine does.

An application takes seconds to start, so each test makes what it needs with the local engine, and checks all it can.
"""

import re
import signal
from contextlib import contextmanager

import pytest

from support.pipeline import ORDERS
from support.rows import csv_text
from support.runner import finish, wait_until
from warehouse.hdfs import NAME_SERVICE, HdfsTable, configure_hadoop
from warehouse.processes import Process
from warehouse.twins import DELTA, FIRST, HEADER, KEYS, OPTIONS, SNAPSHOT, Twins, staged

DAY_1, DAY_2, DAY_3 = "2026-03-01", "2026-03-02", "2026-03-03"


@pytest.fixture
def twins(hdfs_table, table, spark_cluster):
    return Twins(hdfs_table, table, spark_cluster)


def files(table):
    return [name for name in table.folder.entries() if name.endswith(".parquet")]


def message(outcome):
    """All that a failure prints after naming its application: one line, so no trace of Java's or Python's."""
    assert (outcome.code, outcome.stdout) == (1, ""), outcome.output
    said = re.fullmatch(r"(?:Spark application \S+ runs.*\n)?(error: .*)\n", outcome.stderr)
    assert said, outcome.stderr
    return said[1]


def last_tasks(spark_cluster):
    return spark_cluster.tasks(spark_cluster.applications()[-1])


@contextmanager
def held_in_detection(twins, spark_cluster, arguments):
    """Starts a merge on Spark, and holds a task at the second file staged. Gives lalian and the executors at work."""
    staging = twins.table.folder / "_lalian/staged"
    command = ["merge", twins.table.path, *arguments, *twins.on_spark]
    with staging.stopping(twins.table.lalian, *command, after=2) as (process, change):
        assert change, finish(process).output
        detecting = [each for each in spark_cluster.executors() if each.descendants("spark-task", "detect")]
        assert detecting, f"the {change} that is held is not a detection's"
        yield process, detecting


def test_both_executors_sort_a_first_load_into_files_that_the_local_engine_goes_on_with(
    lalian, twins, hdfs, spark_cluster
):
    folder, *flags = twins.merging(DAY_1, FIRST)
    on_hdfs = (hdfs / "ods").upload(lalian.folder / folder)
    summary = twins.table.run("merge", str(on_hdfs), *flags, *twins.on_spark).json()
    assert summary == twins.local.run("merge", folder, *flags).json()
    twins.assert_equal()
    tasks = last_tasks(spark_cluster)
    assert len({task.executor for task in tasks if task.outcome == "Success"}) == 2
    assert len(files(twins.table)) >= 3

    twins.merge(DAY_2, DELTA)
    twins.assert_equal()


def test_delta_gives_the_local_rows_and_the_notes_that_a_late_day_needs(twins):
    twins.merge(DAY_1, FIRST)
    summary = twins.merge_on_spark(DAY_3, DELTA)
    assert all(summary[count] for count in ("new", "changed", "unchanged"))
    # Only the notes tell that keys which the delta repeated go back to unpaid.
    twins.merge(DAY_2, dict.fromkeys(KEYS[::10], "frozen"))
    twins.assert_equal()


def test_snapshot_ends_the_keys_that_it_leaves_out(twins):
    twins.merge(DAY_1, FIRST)
    summary = twins.merge_on_spark(DAY_2, SNAPSHOT, "--snapshot")
    assert summary["deleted"] == len(FIRST.keys() - SNAPSHOT.keys())


def test_late_day_splits_and_joins_rows(twins):
    twins.merge(DAY_1, FIRST)
    twins.merge(DAY_3, DELTA)
    late = dict.fromkeys(KEYS[::10], "frozen") | dict.fromkeys(KEYS[::21], "paid")
    summary = twins.merge_on_spark(DAY_2, late)
    assert all(summary[count] for count in ("rows_added", "rows_ended", "rows_removed"))


def test_in_place_merge_only_appends_to_the_files(twins):
    twins.merge(DAY_1, FIRST)
    before = {name: (twins.table.folder / name).read() for name in files(twins.table)}
    twins.merge_on_spark(DAY_2, DELTA, "--in-place")
    for name, old in before.items():
        new = (twins.table.folder / name).read()
        assert new.startswith(old)
        assert len(new) > len(old)


def test_compaction_rewrites_files_and_changes_no_row(twins, spark_cluster):
    twins.merge(DAY_1, FIRST)
    twins.merge(DAY_2, DELTA)
    before, applications = files(twins.table), spark_cluster.applications()
    # With no --master, Spark's own settings name it.
    engine = ["--engine", "spark", "--spark-options", f"--conf 'spark.master={spark_cluster.master}'"]
    summary = twins.table.run("compact", "--all", "--memory", "64MB", "--json", *engine).json()
    assert summary == twins.local.run("compact", "--all", "--memory", "64MB", "--json").json()
    assert len(spark_cluster.applications()) == len(applications) + 1
    assert not set(before) & set(files(twins.table))
    twins.assert_equal()


def test_killed_executor_still_gives_the_right_table(twins, spark_cluster):
    twins.merge(DAY_1, FIRST)
    arguments = twins.merging(DAY_2, DELTA)
    with held_in_detection(twins, spark_cluster, arguments) as (process, executors):
        # Nothing tells which of two is the held one, and the other's task might end before the kill.
        for executor in executors:
            executor.kill()
        wait_until(lambda: not any(executor.arguments() for executor in executors))
    outcome = finish(process)
    assert outcome.code == 0, outcome.stderr
    assert {task.outcome for task in last_tasks(spark_cluster)} - {"Success"}, "no task was lost"
    assert outcome.json() == twins.local.run("merge", *arguments).json()
    twins.assert_equal()


@pytest.mark.parametrize("victim", ["driver", "lalian"])
def test_kill_ends_the_application_and_leaves_the_old_table_for_a_rerun(twins, spark_cluster, victim):
    twins.merge(DAY_1, FIRST)
    before = twins.table.fingerprint()
    with held_in_detection(twins, spark_cluster, twins.merging(DAY_2, DELTA)) as (process, _):
        started = Process(process.pid).descendants()
        if victim == "driver":
            (driver,) = Process(process.pid).descendants("org.apache.spark.deploy.SparkSubmit")
            driver.kill()
            assert "Spark" in message(finish(process))
        else:
            process.kill()
            assert finish(process).code == -signal.SIGKILL
        # The task is still held, so the application cannot have ended by finishing its work.
        wait_until(lambda: spark_cluster.is_idle() and not any(each.arguments() for each in started))
    assert twins.table.fingerprint() == before
    twins.merge_on_spark(DAY_2, DELTA)


def test_sigterm_stops_the_application_and_keeps_nothing(twins, spark_cluster):
    twins.merge(DAY_1, FIRST)
    before = twins.table.fingerprint()
    with held_in_detection(twins, spark_cluster, twins.merging(DAY_2, DELTA)) as (process, _):
        process.terminate()
        assert "stopped" in message(finish(process))
        wait_until(spark_cluster.is_idle)
    assert twins.table.fingerprint() == before
    assert staged(twins.table) == []


def test_refusal_on_an_executor_is_the_local_engines_message(twins):
    twins.merge(DAY_1, FIRST)
    arguments = twins.merging(DAY_2, DELTA)
    # In the last range of keys, so that other tasks have staged files by then.
    twice = twins.table.lalian.write("twice.csv", csv_text(HEADER, f"{len(KEYS)},other,"))
    command = ["merge", twins.table.path, twice.name, *arguments]
    refusal = twins.table.refuses(*command, *twins.on_spark, naming=[str(len(KEYS)), "--order-by"])
    assert staged(twins.table) == []
    assert message(refusal) == message(twins.table.refuses(*command, naming=[]))


def test_table_that_only_the_client_can_find_is_a_clear_error(lalian, cluster, twins):
    configure_hadoop(lalian, cluster.ha_settings())
    twins.table.path = f"hdfs://{NAME_SERVICE}{twins.table.folder.path}"
    twins.merge(DAY_1, FIRST)
    command = ["merge", twins.table.path, *twins.merging(DAY_2, DELTA), *twins.on_spark]
    assert "executors cannot reach" in message(twins.table.refuses(*command, naming=[NAME_SERVICE]))
    assert staged(twins.table) == []


def test_run_merges_on_spark_each_table_that_lalian_toml_does_not_keep_local(
    lalian, pipeline, source, hdfs, spark_cluster
):
    settings = {"warehouse": str(hdfs), "engine": "spark", "master": spark_cluster.master}
    twin = ORDERS | {"name": "twin", "source": "orders", "engine": "local"}
    pipeline.configure(ORDERS | {"engine": "local"}, twin, top=settings)
    applications = spark_cluster.applications()
    pipeline.run(DAY_1)

    source.put("orders", [(1, "paid", f"{DAY_1} 10:00:00", f"{DAY_2} 09:00:00"), (2, "new", f"{DAY_2} 11:00:00", None)])
    events = lalian.folder / "events"
    events.mkdir()
    settings["spark_options"] = ["--conf", f"spark.eventLog.dir={events.as_uri()}"]
    pipeline.configure(ORDERS, twin, top=settings)
    reports = {report.pop("table"): report for report in pipeline.run(DAY_2, "--json").json_lines()}

    assert reports["orders"] == reports["twin"]
    (application,) = set(spark_cluster.applications()) - set(applications)
    assert (events / application).exists(), "spark_options did not reach Spark"
    table = HdfsTable(lalian, hdfs / "dws/orders_zip")
    assert table.lines("id, status, end_time") == ["1,paid,9999-12-31", f"1,unpaid,{DAY_1}", "2,new,9999-12-31"]
    assert table.lines() == HdfsTable(lalian, hdfs / "dws/twin_zip").lines()


@pytest.mark.parametrize("variable", ["PATH", "SPARK_HOME"])
def test_missing_spark_names_the_ways_to_find_it(lalian, hdfs_table, variable):
    hdfs_table.merge(DAY_1, [HEADER, "1,unpaid,"], *OPTIONS)
    lalian.env[variable] = str(lalian.folder)
    refusal = hdfs_table.refuses_merge(DAY_2, [HEADER, "1,paid,"], "--engine", "spark", naming=["spark-submit"])
    assert "SPARK_HOME" in message(refusal)


def test_what_spark_cannot_do_is_refused_before_an_application_starts(lalian, twins, spark_cluster):
    applications = spark_cluster.applications()
    file = lalian.write("load.csv", csv_text(HEADER, "1,unpaid,"))

    def refusal(load, *flags):
        outcome = lalian.attempt("merge", twins.table.path, load, "--date", DAY_1, *OPTIONS, *flags)
        assert outcome.code in (1, 2)
        return outcome.stderr

    assert "standard input" in refusal("-", *twins.on_spark).lower()
    assert "--deploy-mode" in refusal(file, *twins.on_spark, "--spark-options", "--deploy-mode cluster")
    assert "--engine spark" in refusal(file, "--master", spark_cluster.master)
    assert "--engine spark" in refusal(file, "--spark-options", "--conf a=b")
    assert spark_cluster.applications() == applications
    assert files(twins.table) == []


def test_spark_submit_that_ends_at_once_is_quoted_without_its_java_class(lalian, twins):
    file = lalian.write("load.csv", csv_text(HEADER, "1,unpaid,"))
    command = ["merge", twins.table.path, file, "--date", DAY_1, *OPTIONS, "--engine", "spark", "--master", "nowhere"]
    outcome = lalian.refuses(*command, naming=["Master must either be"])
    assert "SparkException" not in outcome.stderr
