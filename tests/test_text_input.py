"""Reading CSV, TSV, Hive text and JSON Lines: from files, folders and stdin, packed or not."""

import bz2
import gzip

import pytest

DAY = "2026-03-01"
KEY = ("--key", "id")
COLUMNS = ("--columns", "id,name")

# Every sample below holds these rows: a leading zero, Chinese, NULL and the empty string.
ROWS = [("007", "绿茶"), ("2", None), ("3", "")]
CSV = 'id,name\n007,绿茶\n2,\n3,""\n'
HIVE = "007\x01绿茶\n2\x01\\N\n3\x01\n"
JSONL = '{"id":"007","name":"\\u7eff茶"}\n{"name":null,"id":"2"}\n{"id":"3","name":""}\n'

SAMPLES = {
    "csv": ("a.csv", CSV, []),
    "csv-crlf": ("a.csv", CSV.replace("\n", "\r\n"), []),
    "csv-bom": ("a.csv", "\ufeff" + CSV, []),
    "csv-no-last-newline": ("a.csv", CSV.rstrip(), []),
    "csv-no-header": ("a.csv", CSV.partition("\n")[2], COLUMNS),
    "csv-delimiter": ("a.csv", CSV.replace(",", ";"), ["--delimiter", ";"]),
    "csv-null": ("a.csv", CSV.replace("2,", "2,NULL"), ["--null", "NULL"]),
    "csv-gbk": ("a.csv", CSV.encode("gbk"), ["--encoding", "gbk"]),
    "csv-gzip": ("a.csv.gz", gzip.compress(CSV.encode()), []),
    "csv-gzip-of-two-members": ("a.csv.gz", gzip.compress(CSV[:8].encode()) + gzip.compress(CSV[8:].encode()), []),
    "csv-bzip2": ("a.csv.bz2", bz2.compress(CSV.encode()), []),
    "csv-utf16-with-bom": ("a.csv", CSV.encode("utf-16"), []),
    "csv-by-flag": ("a.dat", CSV, ["--format", "csv"]),
    "tsv": ("a.tsv", CSV.replace(",", "\t"), []),
    "tsv-by-flag": ("a.dat", CSV.replace(",", "\t"), ["--format", "tsv"]),
    "hive": ("000000_0", HIVE, COLUMNS),
    "hive-tabs": ("000000_0", HIVE.replace("\x01", "\t"), [*COLUMNS, "--delimiter", "\t"]),
    "hive-escaped-tab": ("000000_0", HIVE.replace("\x01", "\t"), [*COLUMNS, "--delimiter", "\\t"]),
    "hive-gzip": ("000000_0.gz", gzip.compress(HIVE.encode()), COLUMNS),
    "hive-by-flag": ("a.csv", HIVE, [*COLUMNS, "--format", "hive"]),
    "sqoop": ("part-m-00000", "007,绿茶\n2,null\n3,\n", [*COLUMNS, "--delimiter", ",", "--null", "null"]),
    "jsonl": ("a.jsonl", JSONL, []),
    "jsonl-absent-field": ("a.jsonl", JSONL.replace('"name":null,', ""), []),
    "jsonl-gzip": ("a.jsonl.gz", gzip.compress(JSONL.encode()), []),
    "jsonl-by-flag": ("a.dat", JSONL, ["--format", "jsonl"]),
}


@pytest.mark.parametrize(("name", "content", "flags"), SAMPLES.values(), ids=SAMPLES)
def test_every_text_format_gives_the_same_rows(lalian, table, name, content, flags):
    table.merge(DAY, lalian.write(name, content), *KEY, *flags)
    assert table.values("id, name") == ROWS
    assert list(table.types()) == ["id", "name", "start_time", "end_time"]


@pytest.mark.parametrize(
    ("content", "flags"),
    [(CSV.encode(), []), (gzip.compress(CSV.encode()), []), (JSONL.encode(), []), (HIVE.encode(), COLUMNS)],
    ids=["csv", "gzip", "jsonl", "hive"],
)
def test_stdin_is_a_load(lalian, table, content, flags):
    lalian("merge", table.path, "-", "--date", DAY, *KEY, *flags, stdin=content)
    assert table.values("id, name") == ROWS


def test_several_files_make_one_load_whatever_their_column_order(lalian, table):
    first = lalian.write("a.csv", "id,name\n007,绿茶\n")
    second = lalian.write("b.csv", 'NAME,id\n,2\n"",3\n')
    lalian("merge", table.path, first, second, "--date", DAY, *KEY)
    assert table.values("id, name") == ROWS
    assert table.loads() == [(DAY, "delta", 3, 3, 0, 0, 0)]


def test_folder_of_an_unfinished_job_is_no_empty_day(lalian, table):
    table.merge(DAY, ["id,note", "1,a"], "--key", "id")
    folder = lalian.write("out/_temporary/0/part-0", "id,note\n1,b\n").parents[2]
    table.refuses_merge("2026-03-02", folder, naming=["only hidden files"])
    lalian.write("out/_SUCCESS", "")
    assert table.merge("2026-03-02", folder, "--json").json()["read"] == 0


def test_folder_is_read_without_hadoops_markers_and_checksums(lalian, table):
    first, *others = HIVE.splitlines(keepends=True)
    lalian.write("dt=2026-03-01/000000_0", first)
    lalian.write("dt=2026-03-01/000001_0.gz", gzip.compress("".join(others).encode()))
    lalian.write("dt=2026-03-01/000002_0", "")
    lalian.write("dt=2026-03-01/_SUCCESS", "")
    lalian.write("dt=2026-03-01/.000000_0.crc", b"crc\0\xff\xfe")
    lalian.write("dt=2026-03-01/_temporary/000003_0", "9\x01unfinished\n")
    table.merge(DAY, lalian.folder / "dt=2026-03-01", *KEY, *COLUMNS)
    assert table.values("id, name") == ROWS


def test_quotes_are_ordinary_characters_in_hive_text(lalian, table):
    table.merge(DAY, lalian.write("000000_0", '1\x01"big\n2\x0112" tray, round\n'), *KEY, *COLUMNS)
    assert table.values("id, name") == [("1", '"big'), ("2", '12" tray, round')]


def test_escaped_delimiter_is_part_of_a_hive_value(lalian, table):
    flags = ["--delimiter", ",", "--escaped-by", "\\"]
    table.merge(DAY, lalian.write("000000_0", "1,a\\,b\\\\\n2,\\N\n"), *KEY, *COLUMNS, *flags)
    assert table.values("id, name") == [("1", "a,b\\"), ("2", None)]


def test_spaces_and_line_breaks_in_csv_values_are_kept(lalian, table):
    table.merge(DAY, lalian.write("a.csv", 'id,name\n1, a \n2,"b\r\nc"\n3,\\N\n'), *KEY)
    assert table.values("id, name") == [("1", " a "), ("2", "b\r\nc"), ("3", "\\N")]


def test_json_numbers_come_back_as_typed(lalian, table):
    table.merge(DAY, lalian.write("a.jsonl", '{"id":90071992547409930001,"price":1.10,"ok":true}\n'), *KEY)
    assert table.lines("id, price, ok") == ["90071992547409930001,1.10,true"]


def test_nested_json_is_kept_as_its_text(lalian, table):
    table.merge(DAY, lalian.write("a.jsonl", '{"id":1,"tags":["a",{"b":1.50}]}\n'), *KEY)
    assert table.values("tags") == [('["a",{"b":1.50}]',)]


def test_json_field_that_first_appears_far_down_is_a_column(lalian, table):
    lines = "".join(f'{{"id":{number}}}\n' for number in range(70_000)) + '{"id":"last","note":"here"}\n'
    table.merge(DAY, lalian.write("a.jsonl", lines), *KEY)
    assert table.lines("id, note", "note is not null") == ["last,here"]


def test_value_of_many_megabytes_is_kept(table):
    table.merge(DAY, ["id,name", "1," + "茶" * 3_000_000], *KEY)
    assert table.values("name") == [("茶" * 3_000_000,)]


BROKEN = {
    "too-few-fields": ("a.csv", "id,name\n1,a\n2\n", [], ["line 3"]),
    "too-many-fields": ("a.csv", "id,name\n1,a\n2,b,c\n", [], ["line 3"]),
    "ragged-after-a-quoted-line-break": ("a.csv", 'id,name\n1,"a\nb"\n2,b,c\n', [], ["line 4"]),
    "ragged-hive-text": ("000000_0", "1\x01a\n2\n", COLUMNS, ["line 2"]),
    "unclosed-quote": ("a.csv", 'id,name\n1,a\n2,"b\n3,c\n', [], ["line 3"]),
    "doubled-column": ("a.csv", "id,name,name\n1,a,b\n", [], ["name"]),
    "doubled-column-in-another-case": ("a.csv", "id,name,NAME\n1,a,b\n", [], ["NAME"]),
    "not-utf8": ("a.csv", "id,name\n1,a\n2,绿茶\n".encode("gbk"), [], ["line 3", "--encoding"]),
    "not-gbk": ("a.csv", b"id,name\n1,\xff\xff\n", ["--encoding", "gbk"], []),
    "cut-gzip": ("a.csv.gz", gzip.compress(CSV.encode())[:-9], [], []),
    "cut-json": ("a.jsonl", '{"id":"1","name":"a"}\n{"id":"2","na', [], ["line 2"]),
    "json-that-is-no-object": ("a.jsonl", '{"id":"1","name":"a"}\n["2","b"]\n', [], ["line 2"]),
}


@pytest.mark.parametrize(("name", "content", "flags", "naming"), BROKEN.values(), ids=BROKEN)
def test_broken_text_is_refused_by_file_and_place(lalian, table, name, content, flags, naming):
    table.merge(DAY, ["id,name", "1,first"], *KEY)
    table.refuses_merge("2026-03-02", lalian.write(name, content), *flags, naming=[name, *naming])


def test_broken_second_file_refuses_the_first_files_rows_too(lalian, table):
    table.merge(DAY, ["id,name", "1,first"], *KEY)
    good, bad = lalian.write("good.csv", "id,name\n2,b\n"), lalian.write("bad.csv", "id,name\n3,c\n,d\n")
    table.refuses("merge", table.path, good, bad, "--date", "2026-03-02", naming=["bad.csv", "line 3"])


def test_missing_file_is_refused_and_makes_no_table(lalian, table):
    table.refuses_merge(DAY, lalian.folder / "absent.csv", *KEY, naming=["absent.csv"])
    table.merge(DAY, ["name", "a"], "--key", "name")
