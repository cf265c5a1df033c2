"""DataX's mysqlreader: which rows a job reads, and the text of their values."""

import pytest

from support.database import Database
from support.proxy import closed_port
from warehouse.imports import ITEM_LINES, ITEMS, ITEMS_DDL, jdbc_url, store_row, typed, visible_files


def test_table_is_copied_by_its_columns(datax):
    assert datax.lines_of() == ITEM_LINES


def test_lone_star_is_every_column(datax):
    datax.reader["column"] = ["*"]
    assert datax.lines_of() == ITEM_LINES


def test_columns_may_be_expressions_and_constants(datax):
    datax.reader |= {"column": ["`id` + 10", "'shop'", "null", "upper(name) as loud"], "where": "id = 1"}
    datax.writer["column"] = typed("a INT b STRING c STRING d STRING")
    assert datax.lines_of() == ["11,shop,\\N,TEA"]


@pytest.mark.parametrize(
    ("where", "ids"),
    [("id = 1 or id = 4", [1, 4]), ("id > 2;", [3, 4]), ("  ", [1, 2, 3, 4]), ("name = '月饼 🥮'", [2])],
    ids=["or", "semicolon", "blank", "chinese"],
)
def test_where_picks_rows(datax, where, ids):
    datax.reader |= {"where": where, "splitPk": "id"}
    datax.setting["speed"]["channel"] = 2
    assert datax.lines_of() == [ITEM_LINES[key - 1] for key in ids]


def test_each_query_runs_and_overrides_columns_where_and_split(datax):
    datax.query("select name, id from items where id = 1", "name STRING id INT")
    datax.connection["querySql"].append("select 'count', count(*) from items")
    datax.reader |= {"where": "false", "splitPk": "id"}
    assert datax.lines_of() == ["count,4", "tea,1"]


def test_table_and_query_together_are_refused(datax):
    datax.connection["querySql"] = ["select * from items"]
    datax.refuses(naming=["table", "querySql"])


def test_table_ranges_and_lists_expand(datax, database):
    for number in range(7, 13):
        database.execute(f"create table part_{number:02} as select {number} id, 'x' name, 1 price")
    datax.connection["table"] = ["part_[08-10]", "part_12,items"]
    assert datax.lines_of() == sorted([*ITEM_LINES, "8,x,1", "9,x,1", "10,x,1", "12,x,1"])


@pytest.fixture
def second_database(server):
    database = Database(server)
    database.execute(ITEMS_DDL)
    database.put("items", [(5, "rice", "3.00")])
    yield database
    database.drop()


def test_every_connection_is_read(datax, second_database):
    datax.reader["connection"].append({"jdbcUrl": [jdbc_url(second_database)], "table": ["items"]})
    assert datax.lines_of() == [*ITEM_LINES, "5,rice,3.00"]


def test_one_failing_connection_publishes_nothing(datax, second_database):
    datax.reader["connection"].append({"jdbcUrl": [jdbc_url(second_database)], "table": ["absent"]})
    datax.refuses(naming=["absent"])


def test_first_reachable_url_is_the_only_one_read(datax, database, second_database):
    with closed_port() as port:
        datax.connection["jdbcUrl"] = [jdbc_url(database, port=port), jdbc_url(second_database), jdbc_url(database)]
        assert datax.lines_of() == ["5,rice,3.00"]


def test_unreachable_server_is_named(datax, database):
    with closed_port() as port:
        datax.connection["jdbcUrl"] = [jdbc_url(database, port=port)]
        datax.refuses(naming=[str(port)])


def test_wrong_password_is_refused_and_not_shown(datax):
    datax.reader["password"] = "not-the-password"
    assert "not-the-password" not in datax.refuses(naming=["Access denied"]).output


def test_usual_options_of_the_url_are_accepted(datax, database):
    options = "?useUnicode=true&characterEncoding=utf-8&useSSL=false&serverTimezone=Asia/Shanghai"
    datax.connection["jdbcUrl"] = [jdbc_url(database, f"{options}&allowPublicKeyRetrieval=true&connectTimeout=60000")]
    assert datax.lines_of() == ITEM_LINES


@pytest.mark.parametrize(
    "keys",
    [
        [*range(-50, 500, 3), None, None],
        [-(2**63), 0, 2**63 - 1],
        [7, 7, 7],
        [None, None],
        [],
    ],
    ids=["spread", "extremes", "one-value", "all-null", "no-rows"],
)
def test_split_reads_every_row_once(datax, database, keys):
    database.execute("create table spread (id int, k bigint, key (k))")
    if keys:
        database.put("spread", enumerate(keys))
    datax.connection["table"] = ["spread"]
    datax.reader |= {"column": ["id"], "splitPk": "k"}
    datax.writer["column"] = typed("id INT")
    datax.setting["speed"]["channel"] = 3
    assert datax.lines_of() == sorted(map(str, range(len(keys))))


def test_split_makes_a_file_for_each_task_and_an_empty_split_key_makes_one(datax, database):
    database.put("items", [(key, "x", 1) for key in range(5, 300)])
    datax.setting["speed"]["channel"] = 3
    datax.writer["writeMode"] = "truncate"
    datax.reader["splitPk"] = ""
    whole = datax.lines_of()
    assert (len(whole), len(visible_files(datax.folder))) == (299, 1)
    datax.reader["splitPk"] = "id"
    assert datax.lines_of() == whole
    assert len(visible_files(datax.folder)) >= 3


def test_session_statements_run_before_every_task(datax):
    datax.reader |= {"session": ["set @shop = '一号店'"], "column": ["id", "@shop"], "splitPk": "id"}
    datax.writer["column"] = typed("id INT shop STRING")
    datax.setting["speed"]["channel"] = 2
    assert datax.lines_of() == [f"{key},一号店" for key, *_ in ITEMS]


def test_cut_connection_fails_the_job(datax, database, proxy):
    database.put("items", [(key, "x" * 50, 1) for key in range(5, 5000)])
    datax.connection["jdbcUrl"] = [jdbc_url(database, port=proxy.port)]
    proxy.cut_after = 100_000
    datax.refuses(naming=[])
    assert proxy.cuts


# MySQL's type, a value, and its text in a STRING column.
TEXTS = [
    ("int(6) zerofill", "42", "42"),
    ("bigint", "-9223372036854775808", "-9223372036854775808"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("tinyint(1)", "2", "2"),
    ("decimal(11,2)", "12.5", "12.50"),
    ("decimal(65,30)", "-0.000000000000000000000000000001", "-0.000000000000000000000000000001"),
    ("float", "0.1", "0.1"),
    ("double", "100", "100"),
    ("double", "12345678.9", "12345678.9"),
    ("date", "'2020-07-12'", "2020-07-12"),
    ("time", "'10:00:00'", "10:00:00"),
    ("datetime", "'2020-07-12 10:00:00'", "2020-07-12 10:00:00"),
    ("timestamp", "'2020-07-12 10:00:00'", "2020-07-12 10:00:00"),
    ("date", "'0000-00-00'", "\\N"),
    ("datetime", "'0000-00-00 00:00:00'", "\\N"),
    ("year", "2020", "2020"),
    ("bit(1)", "1", "true"),
    ("bit(1)", "0", "false"),
    ("blob", "'茶'", "茶"),
    ("char(5)", "'007'", "007"),
    ("enum('a', 'b')", "'b'", "b"),
    ("set('a', 'b')", "'a,b'", "a,b"),
    ("json", """'{"a":[1,2]}'""", '{"a": [1, 2]}'),
]


def fields_of(datax, values, *flags):
    store_row(datax.database, values)
    datax.query("select * from one_row", " ".join(f"c{n} STRING" for n in range(len(values))))
    datax.writer["fieldDelimiter"] = "\t"
    (line,) = datax.lines_of(*flags)
    return [(kind, value, text) for (kind, value, _), text in zip(values, line.split("\t"), strict=True)]


def test_values_have_the_text_that_datax_gives_them(datax):
    assert fields_of(datax, TEXTS) == TEXTS


def test_legacy_drops_fractions_of_seconds_as_datax_does(datax):
    values = [("datetime(6)", "'2020-07-12 10:00:00.123456'", "2020-07-12 10:00:00")]
    assert fields_of(datax, values, "--legacy") == values
