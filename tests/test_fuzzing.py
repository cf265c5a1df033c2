"""Odd flags, odd settings and damaged records end in an answer or a refusal, never in a crash.

The inputs are seeded. Set FUZZ_SEED to any text to try others.
"""

import copy
import json
import os
import random
import resource
import shutil
import zlib
from functools import reduce
from operator import getitem

import pytest

from support.proxy import closed_port
from support.rows import csv_text
from support.runner import Lalian
from support.servers import LOOPBACK

U32, U64 = 2**32 - 1, 2**64 - 1

HEADER = "id,region,price,since,op,seen"
TYPES = "id=int,price=decimal(11,2),since=date"
ROLES = ["--key", "id,region", "--order-by", "since", "--ignore", "seen", "--deleted-when", "op=D", "--types", TYPES]
FIRST = [HEADER, "1,east,1.50,2026-01-05,U,a", "2,east,2,2026-01-06,U,a", "10,west,3,2026-01-07,U,a"]
SECOND = [HEADER, "1,east,9,2026-01-05,U,a", "2,east,2,2026-01-06,U,b", "11,west,4,2026-01-08,U,a"]
THIRD = [HEADER, "1,east,7,2026-01-05,U,a", "2,east,2,2026-01-06,D,c", "11,west,4,2026-01-08,U,a"]

RECORD = "zip/_lalian/commits/0000000002.json"
COMMANDS = [
    "show zip --all",
    "show zip --key 1 --key east",
    "diff zip 2026-03-01 2026-03-03",
    "log zip",
    "check zip",
    "sql zip",
    "export zip out --format parquet --partition-by-end",
    "merge zip third.csv --date 2026-03-04 --in-place",
    "merge zip third.csv --date 2026-03-02",
    "merge zip third.csv --date 2026-03-03 --snapshot",
    "rollback zip --to 2026-03-01",
    "compact zip --all",
]


def cap():
    """Turns a runaway loop or allocation into a signal."""
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class Sandbox:
    """A working folder that can be put back as it was, with the table `zip` and a file that is not the table's."""

    def __init__(self, folder, original):
        # glibc would reserve 64 MiB of address space for each thread.
        self.lalian = Lalian(folder, {"MALLOC_ARENA_MAX": "1"})
        self.folder, self.original = folder, original
        self.reset()

    def reset(self, files=None):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.original, self.folder)
        for name, content in (files or {}).items():
            self.lalian.write(name, content)

    def contents(self):
        """The files of tables, less what a writer may tidy away; and the files that no command should write."""
        tables, others = {}, {}
        for path in filter(lambda path: path.is_file(), self.folder.rglob("*")):
            parts = path.relative_to(self.folder).parts
            if parts[0] in ("zip", "new") or parts[:2] == ("warehouse", "dws"):
                if path.suffix in (".parquet", ".notes", ".json"):
                    tables[parts] = path.read_bytes()
            elif parts[0] not in ("out", "warehouse"):
                others[parts] = path.read_bytes()
        return tables, others

    def survives(self, arguments, given=""):
        """Runs a command that may do or refuse its work. `given` describes its input for a failure's message."""
        tables, others = self.contents()
        what = f"lalian {arguments} {given}"
        try:
            outcome = self.lalian.attempt(*arguments, preexec_fn=cap)
        except AssertionError as panic:
            raise AssertionError(f"{what}\n{panic}") from None
        what += f"\nexit {outcome.code}: {outcome.stderr}"
        assert outcome.code in (0, 1, 2), what
        assert "lalian has a fault" not in outcome.output, what
        assert outcome.code == 0 or outcome.output.strip(), f"the refusal gives no reason: {what}"
        tables_after, others_after = self.contents()
        assert others_after == others, f"a file outside the table changed: {what}"
        assert outcome.code == 0 or tables_after == tables, f"a refusal changed the table: {what}"
        return outcome


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A table with every role, a note, and a last commit whose tail is appended but still staged."""
    lalian = Lalian(tmp_path_factory.mktemp("original"))
    for name, lines in {"first.csv": FIRST, "second.csv": SECOND, "third.csv": THIRD}.items():
        lalian.write(name, csv_text(*lines))
    lalian("merge", "zip", "first.csv", "--date", "2026-03-01", *ROLES)
    lalian("merge", "zip", "second.csv", "--date", "2026-03-03", "--in-place")
    _, old, _ = commit_in(lalian.folder)["files"]
    rows = (lalian.folder / f"zip/{old['name']}.parquet").read_bytes()
    lalian.write(f"zip/_lalian/staged/{old['tail']['staged']}.staged", rows[old["tail"]["offset"] :])
    lalian.write("beside.parquet", rows)
    return lalian.folder


@pytest.fixture
def sandbox(tmp_path, original):
    return Sandbox(tmp_path / "sandbox", original)


@pytest.fixture
def dice(request):
    return random.Random(request.node.name + os.environ.get("FUZZ_SEED", ""))


ODD_TEXTS = [
    *["", " ", ",", "=", "(", ")", "-", ".", "'", '"', "`", "\\", "%", "{}", "/", "../beside", "\n", "\t", "\x1b"],
    *["é", "İ", "ß", "名", "年", "🙂", "\ufeff", "\u3000", "１", "x" * 300, "null", "NaN", "inf", "id", "end_time"],
    *["0", "-1", "39", "256", "1e999999999", "1e-999999999", str(U32), str(U64), "9" * 50, "\\0", "\\777", "\\u"],
    *["0000-01-01", "0000-00-00", "9999-12-31", "2026-02-30", "2026-03-02"],
]


def odd_text(dice, *usual):
    """A usual value, an odd one, or a usual one with an odd piece in it."""
    text, odd = dice.choice(usual), dice.choice(ODD_TEXTS)
    at = dice.randint(0, len(text))
    return dice.choice([text, text, odd, text[:at] + odd + text[at + dice.randint(0, 2) :]])


def damaged_bytes(dice, content):
    at, other = dice.randrange(len(content)), dice.randrange(len(content))
    return dice.choice(
        [
            content[:at],
            content[:at] + content[at + dice.randint(1, 20) :],
            content[:at] + content[other : other + 20] + content[at:],
            content[:at] + bytes([content[at] ^ 1 << dice.randrange(8)]) + content[at + 1 :],
            content[:at] + dice.choice([b"\0" * 512, b"\xff", b"[" * 10_000, b"9" * 30, b'"']) + content[at:],
        ]
    )


DAYS = ["2026-03-02", "20260304", "2026/3/1", "2026年3月4日", "0000-01-02", "9999-12-30"]
COLUMNS = ["id", "region,id", "price", "since", "op,seen", " ID "]
TYPE_NAMES = ["tinyint", "bigint", "float", "double", "decimal(38,2)", "decimal(38,38)", "varchar(9)", "binary", "void"]
CHARACTERS = [",", ";", "\\t", "\\001", "\\", "|"]

TABLE_FLAGS = {
    "--key": COLUMNS,
    "--order-by": COLUMNS,
    "--ignore": COLUMNS,
    "--start-from": COLUMNS,
    "--deleted-when": ["op=D", "id=1", "since=2026-01-05", "price="],
    "--types": [TYPES, "since=timestamp", *(f"{name}={kind}" for name in ("id", "price") for kind in TYPE_NAMES)],
    "--timestamps": ["string"],
    "--start-column": ["from"],
    "--end-column": ["to"],
    "--open-end": ["null", "9999-99-99", "2026-03-05", "29991231"],
    "--interval": ["half-open"],
    "--day-format": ["date", "yyyyMMdd"],
}
INPUT_FLAGS = {
    "--date": DAYS,
    "--format": ["csv", "tsv", "hive", "jsonl", "parquet", "orc"],
    "--delimiter": CHARACTERS,
    "--escaped-by": CHARACTERS,
    "--null": ["U", "1", "\\N"],
    "--encoding": ["gbk", "utf-16le", "iso-2022-kr", "x-user-defined"],
    "--columns": [HEADER, "id,region"],
    "--memory": ["64MB", "2g", "17592186044415"],
}

# A command, the flags that it needs, and usual values of the flags to vary.
FLAGS = {
    "merge zip third.csv": ({"--date": "2026-03-04"}, TABLE_FLAGS | INPUT_FLAGS),
    "merge zip third.csv --snapshot": ({"--date": "2026-03-02"}, INPUT_FLAGS),
    "adopt new beside.parquet --repair": ({"--date": "2026-03-04", "--key": "id"}, TABLE_FLAGS | {"--date": DAYS}),
    "show zip --key=1": ({"--key": "east"}, {"--key": ["east"], "--as-of": DAYS, "--format": ["csv", "jsonl"]}),
    "sql zip --key=1": ({"--key": "east"}, {"--as-of": DAYS, "--name": ["dws.zip"], "--dialect": ["spark", "duckdb"]}),
    "rollback zip": ({"--to": "2026-03-01"}, {"--to": DAYS, "--memory": INPUT_FLAGS["--memory"]}),
    "export zip out": (
        {"--format": "text"},
        {"--delimiter": CHARACTERS, "--escaped-by": CHARACTERS, "--replace-delimiters": [" "], "--compress": ["gzip"]},
    ),
}


def odd_flags(dice, needed, varied):
    chosen = dice.sample(list(varied), dice.randint(1, 2))
    return [f"{flag}={text}" for flag, text in (needed | {it: odd_text(dice, *varied[it]) for it in chosen}).items()]


@pytest.mark.parametrize("command", FLAGS)
def test_odd_flag_is_taken_or_refused(sandbox, dice, command):
    for _ in range(15):
        if sandbox.survives([*command.split(), *odd_flags(dice, *FLAGS[command])]).code == 0:
            sandbox.reset()


@pytest.mark.parametrize("kind", ["tinyint", "double", "decimal(38,2)", "boolean", "date", "timestamp", "binary"])
def test_odd_key_of_any_type_is_looked_up_or_refused(sandbox, dice, kind):
    usual = {"date": "2026-03-01", "timestamp": "2026-03-01 09:30:00.5", "binary": "ff00"}.get(kind, "1")
    sandbox.reset({"key.csv": csv_text("id", usual)})
    sandbox.lalian("merge", "new", "key.csv", "--date", "2026-03-01", "--key", "id", "--types", f"id={kind}")
    for _ in range(5):
        sandbox.survives([dice.choice(["show", "sql"]), "new", f"--key={odd_text(dice, usual)}"])


def test_table_made_with_odd_options_is_refused_or_sound(sandbox, dice):
    made = 0
    for _ in range(30):
        flags = odd_flags(dice, {"--key": "id"}, TABLE_FLAGS)
        if sandbox.survives(["merge", "new", "first.csv", "--date=2026-03-01", *flags]).code == 0:
            made += 1
            sandbox.survives(["merge", "new", "second.csv", "--date=2026-03-03"], flags)
            sandbox.survives(["export", "new", "out", "--format=text", "--partition-by-end"], flags)
            for command in ("check", "sql"):
                outcome = sandbox.survives([command, "new"], flags)
                assert outcome.code == 0, f"{flags}: {outcome.output}"
        sandbox.reset()
    assert made


def commit_in(folder):
    return json.loads((folder / RECORD).read_bytes())["commit"]


def sealed(commit):
    """A record whose checksum is right, so that only its content can give it away."""
    text = json.dumps(commit).encode()
    return b'{"format":1,"checksum":%d,"commit":%s}' % (zlib.crc32(text), text)


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, member in members:
        yield (*path, step)
        yield from places(member, (*path, step))


ABSENT = object()


def changed(document, path, value):
    document = copy.deepcopy(document)
    parent = reduce(getitem, path[:-1], document)
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


def odd_value(dice, usual):
    """Mostly of the usual value's type, since any other stops at the parser."""
    if dice.random() < 0.15:
        return dice.choice([ABSENT, None, True, -1, 0.5, U64 + 1, "", [], {}])
    match usual:
        case bool():
            return not usual
        case int():
            return dice.choice([0, 1, usual + 1, max(usual - 1, 0), 6, 99, 2**31, U32, U32 + 1, 2**63, U64])
        case str() if usual.isdigit():
            return dice.choice(["", "0", "2", "99", "-1", "x"])
        case str() if usual[:4].isdigit():
            return dice.choice([*DAYS, "0000-01-01", "9999-12-31"])
        case str():
            return dice.choice([*ODD_TEXTS, *TYPE_NAMES, "\0", "date", "notes", "versions", "adopted"])
        case list():
            return dice.choice([[], usual[1:], usual[::-1], usual * 2, [*usual, 99]])
        case _:
            return dice.choice([None, {}, ["2026-03-02", "2026-03-02"], {"token": "open"}])


def mutated(dice, document, within=()):
    """The document with one odd value somewhere under `within`, and a description of it."""
    path = dice.choice(list(places(reduce(getitem, within, document), within)))
    value = odd_value(dice, reduce(getitem, path, document))
    return changed(document, path, value), f"with {path} = {'nothing' if value is ABSENT else repr(value)}"


def test_record_with_damaged_bytes_is_refused_or_read_as_before(sandbox, dice):
    whole, shown = (sandbox.folder / RECORD).read_bytes(), sandbox.lalian("show", "zip", "--all").stdout
    for _ in range(25):
        record = damaged_bytes(dice, whole)
        sandbox.reset({RECORD: record})
        outcome = sandbox.survives(["show", "zip", "--all"], record)
        assert outcome.stdout == shown or "is damaged" in outcome.stderr or "format version" in outcome.stderr, record
        sandbox.survives(dice.choice(COMMANDS).split(), record)


LAYOUT, LOAD = ("ledger", "layout"), ("ledger", "loads", "2026-03-03")
# The note, the first day's file, which has the tail and a closed row, and the second day's file.
NOTE, OLD, NEW = (("files", position) for position in range(3))


@pytest.mark.parametrize(
    "within", [(), LAYOUT, LOAD, NOTE, OLD, NEW], ids=["all", "layout", "load", "note", "old", "new"]
)
def test_record_with_an_odd_value_is_used_or_refused(sandbox, dice, within):
    whole = commit_in(sandbox.folder)
    for _ in range(10):
        commit, given = mutated(dice, whole, within)
        for command in dice.sample(COMMANDS, 3):
            sandbox.reset({RECORD: sealed(commit)})
            sandbox.survives(command.split(), given)


@pytest.mark.parametrize("command", COMMANDS)
def test_record_sealed_again_unchanged_is_sound(sandbox, command):
    """Otherwise every damaged record here could be refused for the wrong reason."""
    sandbox.reset({RECORD: sealed(commit_in(sandbox.folder))})
    assert sandbox.survives(command.split()).code == 0


# A place in the record, and its new value or a function of the commit that gives it.
DAMAGE = {
    "another-commits-number": (("number",), 7),
    "number-as-text": (("number",), "2"),
    "no-ledger": (("ledger",), ABSENT),
    "no-columns": ((*LAYOUT, "columns"), []),
    "column-with-no-name": ((*LAYOUT, "columns", 2, "name"), ""),
    "two-columns-of-one-name": ((*LAYOUT, "columns", 2, "name"), "ID"),
    "column-named-as-the-end": ((*LAYOUT, "columns", 2, "name"), "end_time"),
    "impossible-type": ((*LAYOUT, "columns", 2, "type"), "decimal(2,9)"),
    "empty-key": ((*LAYOUT, "key"), []),
    "key-out-of-range": ((*LAYOUT, "key", 1), 6),
    "key-column-twice": ((*LAYOUT, "key"), [1, 1]),
    "order-by-out-of-range": ((*LAYOUT, "order_by"), [6]),
    "ignore-out-of-range": ((*LAYOUT, "ignore"), [6]),
    "ignored-key": ((*LAYOUT, "ignore"), [0]),
    "start-from-out-of-range": ((*LAYOUT, "start_from"), [6]),
    "deleted-when-out-of-range": ((*LAYOUT, "deleted_when", 0), 6),
    "deleted-when-of-another-type": ((*LAYOUT, "deleted_when", 0), 3),
    "start-named-as-the-end": ((*LAYOUT, "convention", "start_column"), "end_time"),
    "load-column-out-of-range": ((*LOAD, "columns", 5), 6),
    "load-on-the-open-end": ((*LAYOUT, "convention", "open_end"), {"day": "2026-03-03"}),
    "no-files": (("files",), []),
    "file-listed-twice": (("files",), lambda commit: commit["files"] * 2),
    "empty-file-beside-rows": ((*NEW, "outline"), None),
    "file-outside-the-folder": ((*OLD, "name"), "../beside"),
    "file-in-a-subfolder": ((*NEW, "name"), lambda commit: f"sub/{commit['files'][2]['name']}"),
    "file-of-a-later-commit": ((*NEW, "name"), "part-000003-0123456789ab-0000"),
    "note-among-the-versions": ((*NOTE, "outline", "shelf"), "versions"),
    "retired-file-outside-the-folder": (("retired",), ["../beside"]),
    "retired-file-still-in-use": (("retired",), lambda commit: [commit["files"][2]["name"]]),
    "negative-length": ((*NEW, "bytes"), -1),
    "huge-weight": ((*NEW, "weight"), U64),
    "no-rows": ((*NEW, "outline", "rows"), 0),
    "huge-row-count": ((*OLD, "outline", "rows"), U64),
    "more-open-rows-than-rows": ((*OLD, "outline", "open_rows"), 4),
    "closed-rows-with-no-closes": ((*OLD, "outline", "closes"), None),
    "closes-with-no-closed-rows": ((*OLD, "outline", "open_rows"), 3),
    "reversed-starts": ((*OLD, "outline", "starts"), ["2026-03-02", "2026-03-01"]),
    "reversed-closes": ((*OLD, "outline", "closes"), ["2026-03-03", "2026-03-02"]),
    "impossible-day": ((*OLD, "outline", "starts", 0), "2026-02-30"),
    "reversed-key-bounds": ((*OLD, "outline", "first_key"), ["99", "east"]),
    "key-bound-too-short": ((*OLD, "outline", "first_key"), ["1"]),
    "key-bound-of-another-type": ((*OLD, "outline", "last_key"), ["ten", "west"]),
    "tail-past-the-length": ((*OLD, "tail", "offset"), lambda commit: commit["files"][1]["bytes"] + 1),
    "tail-at-the-start": ((*OLD, "tail", "offset"), 0),
    "tail-at-a-huge-place": ((*OLD, "tail", "at"), U64),
    "tail-outside-the-folder": ((*OLD, "tail", "staged"), "../../../beside"),
}


def without_last_column(commit):
    ledger = copy.deepcopy(commit["ledger"])
    ledger["layout"]["ignore"] = []
    for holder in [ledger["layout"], *ledger["loads"].values()]:
        holder["columns"].pop()
    return ledger


# These records agree with themselves, so only a command that opens the file can tell.
CONTRADICTIONS = {
    "too-few-rows": ((*OLD, "outline"), lambda commit: commit["files"][1]["outline"] | {"rows": 2, "open_rows": 1}),
    "too-many-rows": ((*OLD, "outline", "rows"), 4),
    "billions-of-rows": ((*OLD, "outline", "rows"), 2**31 - 1),
    "another-length": ((*NEW, "bytes"), 100),
    "another-checksum": ((*NEW, "checksum"), 0),
    "tail-that-starts-early": ((*OLD, "tail", "offset"), 100),
    "tail-that-starts-late": ((*OLD, "tail", "offset"), lambda commit: commit["files"][1]["tail"]["offset"] + 1),
    "fewer-columns": (("ledger",), without_last_column),
}


def damage(sandbox, path, value):
    commit = commit_in(sandbox.original)
    sandbox.reset({RECORD: sealed(changed(commit, path, value(commit) if callable(value) else value))})


def assert_called_damaged(sandbox, command):
    outcome = sandbox.survives(command.split())
    assert outcome.code == 1, f"{command}: {outcome.output}"
    assert "is damaged" in outcome.output, f"{command}: {outcome.output}"


@pytest.mark.parametrize(("path", "value"), DAMAGE.values(), ids=DAMAGE)
def test_impossible_record_is_called_damaged(sandbox, path, value):
    damage(sandbox, path, value)
    # `log` opens no other file, and a writer acts on the record before it opens one.
    for command in ["compact zip --all", "log zip"]:
        assert_called_damaged(sandbox, command)


@pytest.mark.parametrize(("path", "value"), CONTRADICTIONS.values(), ids=CONTRADICTIONS)
def test_record_that_contradicts_its_file_is_called_damaged(sandbox, path, value):
    damage(sandbox, path, value)
    for command in ["check zip", "show zip --all", "compact zip --all"]:
        assert_called_damaged(sandbox, command)


def test_record_with_the_last_possible_number_is_called_damaged(sandbox):
    sandbox.reset({f"zip/_lalian/commits/{U64}.json": sealed(commit_in(sandbox.folder) | {"number": U64})})
    assert_called_damaged(sandbox, "merge zip third.csv --date 2026-03-04")


@pytest.mark.parametrize("within", [(), ("layout",)], ids=["all", "layout"])
def test_export_description_with_an_odd_value_is_used_or_refused(sandbox, dice, within):
    sandbox.lalian("export", "zip", "out", "--format=text", "--partition-by-end")
    file = sandbox.folder / "out/_lalian_export.json"
    whole = json.loads(file.read_bytes())
    for _ in range(15):
        description, given = mutated(dice, whole, within)
        file.write_text(json.dumps(description))
        sandbox.survives(["sql", "out", f"--dialect={dice.choice(['hive', 'spark', 'duckdb'])}"], given)


def test_export_description_with_its_key_out_of_range_is_called_damaged(sandbox):
    sandbox.lalian("export", "zip", "out", "--format=text")
    file = sandbox.folder / "out/_lalian_export.json"
    file.write_text(json.dumps(changed(json.loads(file.read_bytes()), ("layout", "key"), [6])))
    assert_called_damaged(sandbox, "sql out")


ODS_DAY = "warehouse/ods/orders/dt=2026-03-01"
MANIFEST = {
    "snapshot": False,
    "partial": False,
    "later_rows": 0,
    "zero_dates": 0,
    "stored": {"text": {"delimiter": ",", "escape": "\\"}},
    "columns": [{"name": name, "type": "int" if name == "id" else "string"} for name in HEADER.split(",")],
}
# With the day in ODS, `run` asks no server.
ODS = {
    f"{ODS_DAY}/_SUCCESS": "",
    f"{ODS_DAY}/_lalian_day.json": json.dumps(MANIFEST),
    f"{ODS_DAY}/part-00000": csv_text(*FIRST[1:]),
}
RUN = ["run", "--date=2026-03-01"]

# No address, path or shell command is varied, so that whatever is accepted stays in the sandbox.
SETTINGS = {
    "time_zone": "GMT+8",
    "dialect": "spark",
    "hive_database": "dw",
    "source": {"tls": "disabled", "connections": 2, "rows_per_second": 9, "lookback": "1h", "time_limit": 90},
    "ods": {"format": "text", "delimiter": "\\t", "keep_days": 7},
    "table": {
        **{"key": ["id"], "order_by": ["since"], "ignore": ["seen"], "start_from": ["since"], "deleted_when": "op=D"},
        **{"types": {"price": "decimal(11,2)"}, "open_end": "9999-99-99", "end_column": "to", "day_format": "yyyyMMdd"},
        **{"modified": "since", "max_delete": 1, "in_place": True},
    },
}


def toml(value):
    """JSON's strings, numbers and lists are TOML's too, and its `null` is one more mistake."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


@pytest.fixture
def config():
    """Writes settings as a lalian.toml whose server refuses every connection."""
    with closed_port() as port:
        fixed = {"source": {"url": f"mysql://reader@{LOOPBACK}:{port}/shop", "retries": 0}, "table": {"name": "orders"}}

        def text(settings):
            lines = []
            for key, value in settings.items():
                written = toml(value | fixed.get(key, {}) if isinstance(value, dict) else value)
                lines.append(f"{key} = [{written}]" if key == "table" else f"{key} = {written}")
            return csv_text(*lines)

        yield text


def test_unchanged_settings_and_manifest_run_with_no_server(sandbox, config):
    sandbox.reset(ODS | {"lalian.toml": config(SETTINGS)})
    assert sandbox.survives([*RUN, "--json"]).json()["new"] == len(FIRST[1:])


def test_config_with_an_odd_value_is_run_or_refused(sandbox, dice, config):
    for _ in range(40):
        settings, given = mutated(dice, SETTINGS)
        sandbox.reset(ODS | {"lalian.toml": config(settings)})
        sandbox.survives(RUN, given)


def test_config_with_damaged_bytes_is_read_or_refused(sandbox, dice, config):
    for _ in range(40):
        text = damaged_bytes(dice, config(SETTINGS).encode(dice.choice(["utf-8", "utf-8", "utf-16"])))
        sandbox.lalian.write("lalian.toml", text)
        # The damage may be in the address, and `status` never connects.
        sandbox.survives(["status"], text)


def test_ods_manifest_with_an_odd_value_or_damaged_bytes_is_used_or_refused(sandbox, dice, config):
    for attempt in range(40):
        manifest, given = mutated(dice, MANIFEST)
        content = json.dumps(manifest).encode()
        if attempt % 5 == 0:
            content = given = damaged_bytes(dice, content)
        sandbox.reset(ODS | {"lalian.toml": config(SETTINGS), f"{ODS_DAY}/_lalian_day.json": content})
        sandbox.survives(RUN, given)
