"""A commit is all or nothing under real kills, a full disk, rival writers and readers."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.model import zipper_of
from support.rows import csv_line, csv_text
from support.runner import finish
from support.table import Table

KEY = ("--key", "id")
ROWS = 20_000


def state(version):
    """A snapshot in which every third key has this version. Its notes do not compress."""
    notes = random.Random(0)
    return {(f"{key:06}", notes.randbytes(12).hex(), str(version if key % 3 == 0 else 0)) for key in range(ROWS)}


def snapshot_file(lalian, version):
    return lalian.write(f"version-{version}.csv", csv_text("id,note,version", *map(csv_line, state(version))))


def table_of(versions):
    return zipper_of({day: state(version) for day, version in versions.items()})


START = {"2026-03-01": 1, "2026-03-03": 3}


def build_start(table):
    for day, version in START.items():
        table.merge(day, snapshot_file(table.lalian, version), *KEY, "--snapshot")


def entries(folder):
    return {(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files}


def kill_after_changes(process, folder, changes):
    """Sends SIGKILL once the folder's listing has been seen to change that often. Says whether it came in time."""
    seen = entries(folder)
    while changes and process.poll() is None:
        now = entries(folder)
        changes -= now != seen
        seen = now
    process.kill()
    return finish(process).code == -signal.SIGKILL


def kill_at_every_step(table, restore, command, inspect):
    """Kills the command one visible step later each time, until it has got to its end three times."""
    kills = 0
    for attempt in itertools.count(1):
        restore()
        kills += kill_after_changes(table.lalian.start(*command), table.path, attempt)
        inspect()
        if attempt - kills == 3:
            break
    assert kills, "no kill came in time"


@pytest.mark.parametrize(
    ("day", "flags"),
    [("2026-03-04", []), ("2026-03-04", ["--in-place"]), ("2026-03-02", []), ("2026-03-03", []), (None, [])],
    ids=["next-day", "in-place", "late-day", "corrected-day", "rollback"],
)
def test_killed_writer_leaves_the_old_table_or_the_new_and_blocks_nobody(lalian, table, day, flags):
    pristine = Table(lalian, "pristine")
    build_start(pristine)
    if day:
        command, versions = table.merge_command(day, snapshot_file(lalian, 9), "--snapshot", *flags), START | {day: 9}
    else:
        command, versions = ["rollback", table.path, "--to", "2026-03-01"], {"2026-03-01": 1}
    before, after = table_of(START), table_of(versions)

    def restore():
        shutil.rmtree(table.path, ignore_errors=True)
        shutil.copytree(pristine.path, table.path)

    def inspect():
        shown = sorted(table.shown("--all"))
        assert (shown, table.days()) in [(before, sorted(START)), (after, sorted(versions))]
        # An interrupted append may break outside reads: that is the stated price of --in-place.
        if table.files() and not flags:
            seen = table.lines("id, start_time")
            assert len(seen) == len(set(seen)), "an outside engine sees a row twice"
        lalian(*command)
        assert table.lines() == after
        table.run("check")

    kill_at_every_step(table, restore, command, inspect)


def test_killed_first_merge_can_simply_be_run_again(lalian, table):
    command = table.merge_command("2026-03-01", snapshot_file(lalian, 1), *KEY)
    expected = table_of({"2026-03-01": 1})

    def inspect():
        lalian(*command)
        assert table.lines() == expected
        table.run("check")

    kill_at_every_step(table, lambda: shutil.rmtree(table.path, ignore_errors=True), command, inspect)


@pytest.fixture
def small_disk(lalian):
    folder = lalian.folder / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("mounting a tmpfs is not permitted here; the test with a file size limit stands in")
    yield folder
    subprocess.run(["umount", folder], check=True)


def test_full_disk_leaves_the_table_as_it_was_until_there_is_room(lalian, small_disk):
    table = Table(lalian, "disk/zip")
    build_start(table)
    command = table.merge_command("2026-03-04", snapshot_file(lalian, 4), "--snapshot")
    before = table.fingerprint()
    ballast = lalian.write("disk/ballast", bytes(shutil.disk_usage(small_disk).free))
    failures = 0
    while (outcome := lalian.attempt(*command)).code != 0:
        failures += 1
        assert outcome.code == 1
        assert "No space left" in outcome.stderr
        assert table.fingerprint() == before
        table.run("check")
        os.truncate(ballast, ballast.stat().st_size - 64 * 1024)
    assert failures > 3
    assert table.lines() == table_of(START | {"2026-03-04": 4})
    table.run("check")


@pytest.mark.parametrize("limit", [0, 4096, 200_000])
def test_file_size_limit_leaves_the_table_as_it_was(lalian, table, limit):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    build_start(table)
    command = table.merge_command("2026-03-04", snapshot_file(lalian, 4), "--snapshot")
    before = table.fingerprint()
    lalian.refuses(*command, naming=["too large"], preexec_fn=limit_file_size)
    assert table.fingerprint() == before
    table.run("check")
    lalian(*command)
    assert table.lines() == table_of(START | {"2026-03-04": 4})


@pytest.mark.parametrize("start", [START, {}], ids=["existing-table", "new-table"])
def test_writers_at_once_each_commit_whole_or_are_refused(lalian, table, start):
    if start:
        build_start(table)
    rivals = {"2026-03-02": 2, "2026-03-04": 4, "2026-03-05": 5, "2026-03-06": 6}
    commands = {day: table.merge_command(day, snapshot_file(lalian, rivals[day]), *KEY, "--snapshot") for day in rivals}
    processes = {day: lalian.start(*command) for day, command in commands.items()}
    codes = {day: finish(process).code for day, process in processes.items()}
    assert set(codes.values()) in ({0}, {0, 1})
    done = start | {day: version for day, version in rivals.items() if codes[day] == 0}
    assert table.days() == sorted(done)
    assert table.lines() == table_of(done)
    table.run("check")


def test_reader_during_commits_always_sees_one_whole_commit(lalian, table):
    build_start(table)
    files = [snapshot_file(lalian, version) for version in (3, 9)]
    commits = [table_of(START | {"2026-03-03": version}) for version in (3, 9)]

    def write():
        for file in files * 15:
            table.merge("2026-03-03", file, "--snapshot")

    readings = set()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while not (readings and writer.done()):
            readings.add(table.run("show", "--all", "--format", "csv").stdout)
            table.run("check")
        writer.result()
    for reading in readings:
        assert sorted(reading.splitlines()[1:]) in commits


def test_slow_reader_gets_its_own_commit_whole_while_later_ones_are_made(lalian, table):
    build_start(table)
    reader = lalian.start("show", table.path, "--all", "--format", "csv", bufsize=0)
    assert reader.stdout.readline() == b"id,note,version,start_time,end_time\n"
    for day in (4, 5, 6):
        table.merge(f"2026-03-0{day}", snapshot_file(lalian, day), "--snapshot")
    outcome = finish(reader)
    assert outcome.code == 0, outcome.stderr
    assert sorted(outcome.stdout.splitlines()) == table_of(START)
