"""The stated limits on input, and output that is safe in a spreadsheet, a terminal and a pipe."""

import gzip
import json
import os
import pty
import resource
import subprocess
import tomllib
from contextlib import suppress

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from support.rows import csv_line, parse_csv
from support.runner import CHECKOUT, finish

DAY = "2026-03-01"
KEY = ("--key", "id")
MIB = 1 << 20

COLUMNS = 4096
ROW_BYTES = 32 * MIB
NAME_CHARS = 256
TITLE_LINES = 20


@pytest.fixture
def capped(lalian):
    """Options for a run that is killed past 1 GiB of address space or 20 seconds of processor time."""
    # glibc would reserve 64 MiB of address space for each thread.
    lalian.env["MALLOC_ARENA_MAX"] = "1"

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return {"preexec_fn": cap}


def names(count):
    return ["id", *(f"c{number}" for number in range(1, count))]


def title(lines):
    return [f"title {number}" for number in range(lines)]


def endless(opening, filler=b"x"):
    """A small gzip file of one line that unpacks to 4 GiB."""
    return gzip.compress(opening) + gzip.compress(filler * MIB) * 4096


# A file's name, a function that gives its content, and what the refusal must name.
PAST_A_LIMIT = {
    "one-column-too-many": ("a.csv", lambda: ",".join(names(COLUMNS + 1)), [str(COLUMNS)]),
    "a-million-columns": ("a.csv", lambda: ",".join(names(1_000_000)), [str(COLUMNS)]),
    "json-members": ("a.jsonl", lambda: json.dumps(dict.fromkeys(names(200_000))), [str(COLUMNS)]),
    "column-name": ("a.csv", lambda: "id," + "名" * (NAME_CHARS + 1), ["column 2", str(NAME_CHARS)]),
    "row": ("a.csv", lambda: "id,note\n1," + "x" * ROW_BYTES + "\n", ["line 2", "32 MiB"]),
    "endless-header": ("a.csv.gz", lambda: endless(b"id,"), ["line 1", "32 MiB"]),
    "endless-quote": ("a.csv.gz", lambda: endless(b'id,note\n1,"'), ["line 2", "32 MiB"]),
    "endless-fields": ("a.csv.gz", lambda: endless(b"id,note\n1", b","), ["line 2", "32 MiB"]),
    "endless-json": ("a.jsonl.gz", lambda: endless(b'{"id":', b"["), ["line 1", "32 MiB"]),
    "title": ("a.csv", lambda: "\n".join([*title(TITLE_LINES + 1), "id", "1"]), ["--key", "title 0"]),
}


@pytest.mark.parametrize(("name", "content", "naming"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_file_past_a_limit_is_refused_within_the_caps(lalian, table, capped, name, content, naming):
    lalian.refuses(*table.merge_command(DAY, lalian.write(name, content()), *KEY), naming=[name, *naming], **capped)
    assert not table.files()


def write_stream(rows, file):
    with pa.ipc.new_stream(file, rows.schema) as writer:
        writer.write(rows)


WHOLE = 1024 * MIB
UNITS = {
    "page": lambda rows, file: pq.write_table(rows, file, data_page_size=WHOLE, use_dictionary=False),
    "stripe": lambda rows, file: pyarrow.orc.write_table(rows, file, stripe_size=WHOLE),
    "batch": write_stream,
}


@pytest.mark.parametrize(("unit", "write"), UNITS.items(), ids=UNITS)
def test_unit_that_a_decoder_holds_whole_is_refused_past_512_mib(lalian, table, unit, write):
    file = lalian.folder / "day"
    write(pa.table({"id": range(513), "v": pa.repeat(b"x" * MIB, 513)}), str(file))
    table.refuses_merge(DAY, file, *KEY, naming=[f"a {unit} of over 512 MiB"])
    file.unlink()


AT_A_LIMIT = {
    "columns": lambda: [",".join(names(COLUMNS)), ",".join("1" * COLUMNS)],
    "column-name": lambda: ["id," + "名" * NAME_CHARS, "1,a"],
    "row": lambda: ["id,note", "1," + "x" * (ROW_BYTES - len("1,\n"))],
    "title": lambda: [*title(TITLE_LINES), "id", "1"],
}


@pytest.mark.parametrize("lines", AT_A_LIMIT.values(), ids=AT_A_LIMIT)
def test_file_at_a_limit_is_merged(table, lines):
    table.merge(DAY, lines(), *KEY)
    assert table.lines("id") == ["1"]


def test_table_cannot_grow_past_the_column_limit(table):
    table.merge(DAY, [",".join(names(COLUMNS))], *KEY)
    table.refuses_merge("2026-03-02", ["id,extra", "1,a"], "--allow-missing-columns", naming=[str(COLUMNS)])


def test_deeply_nested_json_value_is_kept_as_text(lalian, table, capped):
    nested = "[" * 1_000_000 + "]" * 1_000_000
    lalian(*table.merge_command(DAY, lalian.write("a.jsonl", f'{{"id":1,"tags":{nested}}}'), *KEY), **capped)
    assert table.values("length(tags)") == [(len(nested),)]


@pytest.mark.parametrize(
    ("unit", "count", "limit"),
    [("[", 1_000_000, "64"), ('{"a":', 1_000_000, "64"), (" ", 16 * MIB + 1, "16 MiB")],
    ids=["arrays", "objects", "size"],
)
def test_datax_job_past_a_limit_is_refused_within_the_caps(lalian, capped, unit, count, limit):
    lalian.refuses("datax", lalian.write("job.json", unit * count), naming=["job.json", limit], **capped)


def test_deeply_nested_config_is_refused_within_the_caps(lalian, capped):
    lalian.write("lalian.toml", "table = " + "[\n" * 100_000)
    lalian.refuses("run", naming=["lalian.toml"], **capped)


def test_spreadsheet_csv_disarms_every_formula_and_leaves_numbers_alone(table):
    formulas, harmless = ["=A1", "+A1", "-1+A1", "@SUM(A1)", "\t=A1", "\r=A1", " =A1"], ["-5", "+1.5", "a=b", "a;=A1"]
    rows = [csv_line([f"{number:02}", text]) for number, text in enumerate(formulas + harmless)]
    table.merge(DAY, ["id,=note", *rows], *KEY)
    printed = table.run("show", "--spreadsheet").stdout
    assert [row[1] for row in parse_csv(printed)] == ["'=note", *(f"'{text}" for text in formulas), *harmless]
    assert '"a;=A1"' in printed


def test_spreadsheet_diff_disarms_a_key(table):
    table.merge(DAY, ["id", "=A1"], *KEY)
    assert "'=A1" in table.run("diff", "2026-02-28", DAY, "--spreadsheet").stdout


# Sets the window's title, rings, clears the screen by an 8-bit code, and reverses the direction of writing.
CONTROLS = "\x1b]0;title\x07\x9b2J\u202e"


def on_a_terminal(lalian, *arguments):
    """All that a command prints there. A dumb terminal gets no progress bar, so any control code is the data's."""
    lalian.env["TERM"] = "dumb"
    screen, terminal = pty.openpty()
    process = lalian.start(*arguments, stdout=terminal, stderr=terminal)
    os.close(terminal)
    drawn = b""
    # Linux reports the end of a terminal's output as an error.
    with suppress(OSError):
        while more := os.read(screen, 4096):
            drawn += more
    os.close(screen)
    finish(process)
    return drawn.decode()


@pytest.mark.parametrize(
    "command",
    [
        "show zip",
        "show zip --format csv",
        "show zip --format jsonl",
        f"diff zip 2026-02-28 {DAY}",
        "sql zip",
        "merge zip twice.csv --date 2026-03-02",
    ],
)
def test_control_characters_never_reach_a_terminal(lalian, table, command):
    table.merge(DAY, [f"id,note{CONTROLS}x", f"{CONTROLS},a"], *KEY)
    lalian.write("twice.csv", f"id,note{CONTROLS}x\n{CONTROLS},a\n{CONTROLS},b\n")
    drawn = on_a_terminal(lalian, *command.split())
    assert "]0;title" in drawn
    assert not set(drawn) & set("\x1b\x07\x9b\u202e")


def test_control_characters_reach_a_pipe_unchanged(table):
    table.merge(DAY, ["id", CONTROLS], *KEY)
    assert table.shown() == [f"{CONTROLS},{DAY},9999-12-31"]


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "completions bash",
        "demo",
        "log orders",
        "sql orders",
        "check orders",
        f"diff orders {DAY} 2026-03-03",
        f"rollback orders --to {DAY}",
    ],
)
@pytest.mark.usefixtures("orders")
def test_closed_pipe_is_no_error(lalian, command):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = lalian(*command.split(), stdout=writer)
    os.close(writer)
    assert outcome.stderr == ""


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completions_know_commands_and_flags(lalian, shell):
    script = lalian("completions", shell).stdout
    assert "rollback" in script
    assert "allow-mass-delete" in script


def test_bash_completes_a_flag(lalian):
    typed = "COMP_WORDS=(lalian merge --snap); COMP_CWORD=2; _lalian lalian --snap merge; echo $COMPREPLY"
    script = f"{lalian('completions', 'bash').stdout}\n{typed}"
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True).stdout == "--snapshot\n"


def test_version_is_the_workspaces(lalian):
    version = tomllib.loads((CHECKOUT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert lalian("--version").stdout == f"lalian {version}\n"
