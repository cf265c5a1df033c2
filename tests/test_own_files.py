"""lalian deletes only what it wrote, and puts its own files right where other engines would read them wrongly."""

import shutil
from pathlib import Path

import pytest

from support.model import add_days
from support.servers import on_mysql_alone
from support.table import Table
from warehouse.imports import Sqoop, text_lines, tree

FIRST_DAY = "2026-03-01"
FORMATS = Path(__file__).with_name("formats")

each_writer = pytest.mark.parametrize("writer", ["merge", "compact", "rollback"])


def export(table, *flags):
    return ["export", table.path, "out", "--format", "text", *flags]


def refuses_export(table, *flags, naming):
    out = table.lalian.folder / "out"
    before = tree(out)
    table.refuses(*export(table, *flags), naming=naming)
    assert tree(out) == before


def small_table(lalian, name):
    table = Table(lalian, name)
    table.merge(FIRST_DAY, ["id,state", "1,theirs"], "--key", "id")
    return table


@pytest.fixture(params=["plain", "partitioned", "format-1", "format-2"])
def out(request, lalian, orders):
    """An earlier export."""
    folder = lalian.folder / "out"
    if request.param.startswith("format"):
        shutil.copytree(FORMATS / request.param.removeprefix("format-") / "pipeline/export/orders", folder)
    else:
        lalian(*export(orders, *(["--partition-by-end"] if request.param == "partitioned" else [])))
    return folder


def test_earlier_export_is_replaced(lalian, orders, out):
    lalian(*export(orders))
    assert len(text_lines(out)) == len(orders.lines())


@pytest.mark.parametrize("place", ["notes.txt", "dt=9999-12-31/000000_0"])
def test_export_with_someone_elses_file_in_it_is_replaced_only_with_overwrite(lalian, orders, out, place):
    theirs = lalian.write(f"out/{place}", "theirs")
    refuses_export(orders, naming=[theirs.name, "--overwrite"])
    lalian(*export(orders, "--overwrite"))
    assert not theirs.exists()
    assert len(text_lines(out)) == len(orders.lines())


@pytest.mark.parametrize("place", ["users", "dt=9999-12-31/old/users"])
def test_export_with_a_table_in_it_is_never_replaced(lalian, orders, out, place):
    small_table(lalian, f"out/{place}")
    refuses_export(orders, naming=["table"])
    refuses_export(orders, "--overwrite", naming=["table"])


def test_overwrite_spares_a_table_in_a_folder_that_is_no_export(lalian, orders):
    small_table(lalian, "out/dws/users")
    refuses_export(orders, "--overwrite", naming=["table"])


@on_mysql_alone
@pytest.mark.parametrize("place", ["", "dws/users"], ids=["itself", "below"])
def test_sqoop_does_not_delete_a_target_that_holds_a_table(lalian, database, place):
    sqoop = Sqoop(lalian, database)
    small_table(lalian, sqoop.folder / place)
    sqoop.refuses("--table", "items", "-m", "1", "--delete-target-dir", naming=["table"])


def load(night, *, widened=False):
    """The day and the load of a night. All nights have key 0, so each ends a row; a new column rewrites every file."""
    lines = ["id,state", f"0,state{night}", f"{night + 1},new"]
    return add_days(FIRST_DAY, night), [f"{line},note" for line in lines] if widened else lines


def copied_over_a_backup(table, *, nights, in_place=False):
    """Gives a backup that was taken `nights` merges ago and has now been copied over, and the last load."""
    backup = Table(table.lalian, "backup")
    flags = ["--key", "id", *(["--in-place"] if in_place else [])]
    for night in range(2 + nights):
        # A file that is only appended to keeps its name, so the copy would leave nothing behind.
        last = load(night, widened=in_place and night == 1 + nights)
        table.merge(*last, *flags)
        if night in (1, 1 + nights):
            shutil.copytree(table.path, backup.path, dirs_exist_ok=True)
    assert len(backup.files()) > len(table.files())
    return backup, last


def write_nothing_new(table, writer, last):
    day, lines = last
    if writer == "merge":
        return table.merge(day, lines)
    return table.run(writer, *(["--to", day] if writer == "rollback" else []))


def problem_kinds(table):
    return {problem["kind"] for problem in table.run("check", "--json", code=1).json()["problems"]}


def assert_writer_mends(broken, sound, writer, last):
    before = broken.fingerprint()
    assert problem_kinds(broken) == {"unpublished"}
    assert broken.fingerprint() == before
    for step in (lambda table: write_nothing_new(table, writer, last), lambda table: table.run("undo")):
        step(broken)
        step(sound)
        assert broken.lines() == sound.lines()
        broken.run("check")


@each_writer
@pytest.mark.parametrize("in_place", [False, True], ids=["copying", "in-place"])
@pytest.mark.parametrize("nights", [1, 3])
def test_copy_over_an_older_backup_is_reported_and_mended_by_any_writer(table, nights, in_place, writer):
    backup, last = copied_over_a_backup(table, nights=nights, in_place=in_place)
    assert_writer_mends(backup, table, writer, last)


def test_copy_over_a_backup_that_is_older_than_every_kept_commit_is_mended(table):
    backup, last = copied_over_a_backup(table, nights=20)
    assert_writer_mends(backup, table, "merge", last)


@each_writer
def test_commit_that_is_half_published_is_reported_and_finished_by_any_writer(lalian, table, writer):
    for night in range(2):
        table.merge(*load(night), "--key", "id")
    cut_short = Table(lalian, "cut_short")
    shutil.copytree(table.path, cut_short.path)
    file = cut_short.files()[-1]
    staged = cut_short.path / "_lalian/staged" / f"{file.stem}.staged"
    staged.parent.mkdir(exist_ok=True)
    file.rename(staged)
    assert cut_short.shown("--all") == table.shown("--all")
    assert_writer_mends(cut_short, table, writer, load(1))


@each_writer
def test_file_of_another_table_stays_foreign_while_the_tables_own_are_put_right(lalian, table, writer):
    backup, last = copied_over_a_backup(table, nights=1)
    (theirs,) = small_table(lalian, "users").files()
    foreign = Path(shutil.copy(theirs, backup.path))
    assert problem_kinds(backup) == {"unpublished", "foreign_file"}
    write_nothing_new(backup, writer, last)
    backup.merge(*load(3))
    assert problem_kinds(backup) == {"foreign_file"}
    assert foreign.read_bytes() == theirs.read_bytes()
