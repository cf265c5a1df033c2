"""A commit on HDFS is all or nothing. The name node holds a writer at each of its steps, for a kill or a rival."""

import itertools
import signal

import pytest

from support.model import zipper_of
from support.rows import csv_line, csv_text
from support.runner import finish

KEY = ("--key", "id")
START = {"2026-03-01": 1, "2026-03-03": 3}


def state(version):
    """A snapshot in which every third key has this version."""
    return {(f"{key:03}", str(version if key % 3 == 0 else 0)) for key in range(30)}


def table_of(versions):
    return zipper_of({day: state(version) for day, version in versions.items()})


def merging(table, day, version, *flags):
    file = table.lalian.write(f"version-{version}.csv", csv_text("id,version", *map(csv_line, state(version))))
    return table.merge_command(day, file, *KEY, "--snapshot", *flags)


def build(table, versions):
    for day, version in versions.items():
        table.lalian(*merging(table, day, version))


def killed_at_each_step(table, command):
    """Kills the command one change later each time, on the table as it is now, and yields that change."""
    pristine = table.folder.contents()
    for step in itertools.count(1):
        table.folder.restore(pristine)
        with table.folder.stopping(table.lalian, *command, after=step) as (process, change):
            if not change:
                assert finish(process).code == 0
                assert step > 3, "the command was never held"
                return
            process.kill()
            assert finish(process).code == -signal.SIGKILL
            yield change


@pytest.mark.parametrize(
    ("day", "flags"),
    [("2026-03-04", []), ("2026-03-02", []), ("2026-03-04", ["--in-place"]), (None, [])],
    ids=["next-day", "late-day", "in-place", "rollback"],
)
def test_killed_writer_leaves_the_old_table_or_the_new_and_blocks_nobody(lalian, hdfs_table, day, flags):
    build(hdfs_table, START)
    if day:
        command, versions = merging(hdfs_table, day, 9, *flags), START | {day: 9}
    else:
        command, versions = ["rollback", hdfs_table.path, "--to", "2026-03-01"], {"2026-03-01": 1}
    seen = []
    for _ in killed_at_each_step(hdfs_table, command):
        seen.append(sorted(hdfs_table.shown("--all")))
        assert seen[-1] in (table_of(START), table_of(versions))
        versions_outside = hdfs_table.lines("id, start_time")
        assert len(versions_outside) == len(set(versions_outside)), "an outside engine sees a row twice"
        lalian(*command)
        assert hdfs_table.lines() == table_of(versions)
        hdfs_table.run("check")
    assert (seen[0], seen[-1]) == (table_of(START), table_of(versions))


def test_killed_first_merge_can_simply_be_run_again(lalian, hdfs_table):
    command = merging(hdfs_table, "2026-03-01", 1)
    for _ in killed_at_each_step(hdfs_table, command):
        lalian(*command)
        assert hdfs_table.lines() == table_of({"2026-03-01": 1})
        hdfs_table.run("check")


def test_append_that_died_half_way_is_finished_by_the_next_writer(lalian, hdfs_table):
    build(hdfs_table, {"2026-03-01": 1})
    folder = hdfs_table.folder
    (file,) = (folder / name for name in folder.entries() if name.endswith(".parquet"))
    old_bytes = file.read()
    steps = killed_at_each_step(hdfs_table, merging(hdfs_table, "2026-03-02", 2, "--in-place"))
    assert "append" in steps  # The search stops there, and leaves the table as that kill did.
    steps.close()
    (tail,) = ((folder / name).read() for name in folder.entries() if name.startswith("_lalian/staged/tails-"))
    file.append_and_vanish(tail[: len(tail) // 2])

    assert sorted(hdfs_table.shown("--all")) == table_of({"2026-03-01": 1, "2026-03-02": 2})
    lalian(*merging(hdfs_table, "2026-03-03", 3, "--in-place"))
    assert file.read().startswith(old_bytes + tail)
    assert hdfs_table.lines() == table_of({"2026-03-01": 1, "2026-03-02": 2, "2026-03-03": 3})
    hdfs_table.run("check")


@pytest.mark.parametrize(
    ("start", "flags"), [(START, []), ({}, []), (START, ["--in-place"])], ids=["existing", "new", "in-place"]
)
def test_writer_that_is_overtaken_at_any_step_commits_whole_or_is_refused(lalian, hdfs_table, start, flags):
    build(hdfs_table, start)
    pristine = hdfs_table.folder.contents()
    slow, rival = merging(hdfs_table, "2026-03-04", 4, *flags), merging(hdfs_table, "2026-03-05", 5, *flags)
    for step in itertools.count(1):
        hdfs_table.folder.restore(pristine)
        with hdfs_table.folder.stopping(lalian, *slow, after=step) as (process, change):
            lalian(*rival)
        outcome = finish(process)
        assert outcome.code in (0, 1)
        done = start | {"2026-03-05": 5} | ({"2026-03-04": 4} if outcome.code == 0 else {})
        assert hdfs_table.days() == sorted(done), f"held at step {step}, a {change}: {outcome.stderr}"
        assert hdfs_table.lines() == table_of(done), f"held at step {step}, a {change}"
        hdfs_table.run("check")
        if not change:
            break


def test_writers_at_once_each_commit_whole_or_are_refused(lalian, hdfs_table):
    build(hdfs_table, START)
    rivals = {"2026-03-02": 2, "2026-03-04": 4, "2026-03-05": 5, "2026-03-06": 6}
    commands = {day: merging(hdfs_table, day, version) for day, version in rivals.items()}
    processes = {day: lalian.start(*command) for day, command in commands.items()}
    codes = {day: finish(process).code for day, process in processes.items()}
    assert set(codes.values()) in ({0}, {0, 1})
    assert hdfs_table.lines() == table_of(START | {day: rivals[day] for day in rivals if codes[day] == 0})
    hdfs_table.run("check")


def test_full_quota_leaves_the_table_as_it_was_until_there_is_room(lalian, hdfs_table):
    build(hdfs_table, START)
    command = merging(hdfs_table, "2026-03-04", 4)
    hdfs_table.folder.limit_names(len(hdfs_table.folder.entries()) + 2)
    hdfs_table.refuses(*command, naming=["quota"])
    hdfs_table.folder.limit_names(1000)
    lalian(*command)
    assert hdfs_table.lines() == table_of(START | {"2026-03-04": 4})
    hdfs_table.run("check")
