"""`lalian datax` takes DataX's command line and job files, and answers as DataX does."""

import re
import signal
import time

import pytest

from support.runner import finish
from warehouse.imports import ITEM_LINES, tree

SUMMARY = [
    "任务启动时刻",
    "任务结束时刻",
    "任务总计耗时",
    "任务平均流量",
    "记录写入速度",
    "读出记录总数",
    "读写失败总数",
]


def summary(outcome):
    """The closing lines' values, found as datax-web finds them."""
    lines = (line.partition(":") for line in outcome.stdout.splitlines())
    return {label.strip(): value.strip() for label, _, value in lines if label.strip() in SUMMARY}


@pytest.mark.parametrize(
    "flags",
    [
        ["-p", "-Dlow=1 -Dhigh=2"],
        ["-p-Dlow=1 -Dhigh=2"],
        ["--params=-Dlow=1   -Dhigh=2"],
        ["--params", "-Dlow='1' -Dhigh=\"2\""],
        ["-p", "-Dlow=3 -Dhigh=4", "-p", "-Dlow=1 -Dhigh=2"],
        ["--jvm=-Xms1G -Xmx1G -Dlow=1", "-p", "-Dhigh=2"],
        ["-j", "-Xmx1G", "--jobid", "7", "-m", "standalone", "--loglevel", "info", "-p", "-Dlow=1 -Dhigh=2"],
    ],
    ids=["plain", "attached", "long", "quoted", "last-wins", "in-jvm", "other-flags"],
)
def test_variables_are_set_by_any_spelling_of_the_flags(datax, flags):
    datax.reader["where"] = "id between $low and ${high}"
    assert datax.lines_of(*flags) == ITEM_LINES[:2]


def test_flags_may_come_before_the_job(lalian, datax):
    datax.reader["where"] = "id = $id"
    _, job = datax.command()
    lalian("datax", "-p", "-Did=1", job)
    assert datax.lines() == ITEM_LINES[:1]


def test_parameters_as_dolphinscheduler_passes_them(datax):
    datax.query("select '${since}', $n", "since STRING n INT")
    assert datax.lines_of("-p", "-Dsystem.biz.date='20200712' -Dsince='2020-07-12 00:00:00' -Dn='1'") == [
        "2020-07-12 00:00:00,1"
    ]


def test_variable_name_is_the_longest_run_of_word_characters(datax):
    datax.query("select '$dt.dat', '$dt_x', '${dt}_x'", "a STRING b STRING c STRING")
    assert datax.lines_of("-p", "-Ddt=day -Ddt_x=other") == ["day.dat,other,day_x"]


def test_variables_are_replaced_before_the_json_is_parsed(datax):
    datax.edits = {'["id", "name", "price"]': "[${cols}]", '"channel": 1': '"channel": $channels'}
    assert datax.lines_of("-p", """-Dcols='"id","name","price"' -Dchannels=1""") == ITEM_LINES


def test_environment_variables_are_not_job_variables(lalian, datax):
    lalian.env["wanted"] = "tea"
    datax.reader["where"] = "name = '$wanted'"
    datax.refuses(naming=["wanted"])


def test_dollar_sign_that_is_no_variable_stays(datax):
    datax.query("""select json_extract('{"a": 5}', '$.a'), '5 $'""", "a INT b STRING")
    assert datax.lines_of() == ["5,5 $"]


def test_password_may_hold_a_dollar_sign(datax, database):
    user = f"{database.name}_user"
    database.execute(f"create user {user}@'127.0.0.1' identified by 'pa$word'")
    database.execute(f"grant select on {database.name}.* to {user}@'127.0.0.1'")
    datax.reader |= {"username": user, "password": "pa$word"}
    assert datax.lines_of() == ITEM_LINES


LENIENT = {
    "single-quotes": {'"fileName": "items"': "'fileName': 'items'"},
    "unquoted-keys": {'"fileName"': "fileName", '"job"': "job"},
    "trailing-commas": {'"price"]': '"price",]', '"channel": 1': '"channel": 1,'},
    "no-commas-in-an-array": {'"id", "name", "price"': '"id" "name"\n"price"'},
    "no-comma-between-members": {', "fileType"': '\n"fileType"'},
    "line-comment": {'"fileName"': '// 文件名, "quoted"\n"fileName"'},
    "block-comment": {'"fileName"': '/* "writeMode": "x", */ "fileName"'},
    "raw-line-break-in-a-string": {'"column": ["id"': '"where": "id > 0\n\tand true", "column": ["id"'},
    "escaped-single-quote": {'"column": ["id"': '"where": "\\\'a\\\' = \'a\'", "column": ["id"'},
    "hex-escape": {'"fieldDelimiter": ","': '"fieldDelimiter": "\\x2c"'},
    "last-duplicate-wins": {'"fieldDelimiter": ","': '"fieldDelimiter": "|", "fieldDelimiter": ","'},
    "quoted-number": {'"channel": 1': '"channel": "1"'},
    "quoted-boolean": {'"fileName"': '"haveKerberos": "false", "fileName"'},
    "unknown-keys": {'"fileName"': '"owner": {"team": [1]}, "fileName"'},
}


@pytest.mark.parametrize("liberty", LENIENT)
def test_json_may_be_as_loose_as_fastjson_allows(datax, liberty):
    datax.edits = LENIENT[liberty]
    assert datax.lines_of() == ITEM_LINES


@pytest.mark.parametrize("spelling", ["\\u0001", "\\1", "\x01"], ids=["unicode", "one-digit", "raw"])
def test_control_character_as_the_delimiter(datax, spelling):
    datax.edits = {'"fieldDelimiter": ","': f'"fieldDelimiter": "{spelling}"'}
    assert datax.lines_of() == [line.replace(",", "\x01") for line in ITEM_LINES]


def test_broken_json_is_refused_with_its_line(datax):
    datax.edits = {'"fileName": "items"': '\n\n"fileName" ]'}
    datax.refuses(naming=["job.json", "line 3"])


def test_missing_job_file_is_named(lalian):
    lalian.refuses("datax", "absent.json", naming=["absent.json"])


def test_no_job_is_datax_exit_255(lalian):
    lalian("datax", code=255)


def test_only_the_first_content_runs(datax):
    second = {"reader": datax.content["reader"], "writer": {"name": "streamwriter", "parameter": {}}}
    datax.job["job"]["content"].append(second)
    assert datax.lines_of() == ITEM_LINES


@pytest.mark.parametrize(("side", "plugin"), [("reader", "oraclereader"), ("writer", "mysqlwriter")])
def test_other_plugin_is_refused_by_name_before_any_work(datax, proxy, side, plugin):
    datax.connection["jdbcUrl"] = [f"jdbc:mysql://127.0.0.1:{proxy.port}/{datax.database.name}"]
    datax.content[side]["name"] = plugin
    datax.refuses(naming=[plugin])
    assert not proxy.overheard


def test_transformer_is_refused_by_name(datax):
    datax.content["transformer"] = [{"name": "dx_substr", "parameter": {"columnIndex": 1, "paras": ["0", "2"]}}]
    datax.refuses(naming=["dx_substr"])


def test_empty_list_of_transformers_is_none(datax):
    datax.content["transformer"] = []
    assert datax.lines_of() == ITEM_LINES


@pytest.mark.parametrize("key", ["defaultFS", "fileType", "path", "fileName", "column", "writeMode"])
def test_missing_setting_of_the_writer_is_named(datax, key):
    del datax.writer[key]
    datax.refuses(naming=[key])


def test_speed_in_bytes_with_its_core_setting_is_understood(datax):
    datax.setting["speed"] = {"byte": 2097152}
    datax.job["core"] = {"transport": {"channel": {"speed": {"byte": 1048576}}}}
    assert datax.lines_of() == ITEM_LINES


def test_success_ends_with_the_seven_lines_that_schedulers_parse(datax):
    lines = datax.run().stdout.rstrip("\n").splitlines()[-7:]
    assert [line[:28] for line in lines] == [f"{label:<26}: " for label in SUMMARY]
    values = [line[28:] for line in lines]
    assert [len(value) for value in values] == [19] * 7
    moment = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
    forms = [moment, moment, r" +\d+s", r" +[\d.]+[KMG]?B/s", r" +\d+rec/s", " +4", " +0"]
    for form, value in zip(forms, values, strict=True):
        assert re.fullmatch(form, value)


def test_summary_counts_dirty_rows_among_those_read(datax):
    datax.query("select id * 100 from items", "n TINYINT")
    datax.setting["errorLimit"] = {"record": 3}
    counts = summary(datax.run())
    assert (counts["读出记录总数"], counts["读写失败总数"]) == ("4", "3")


def test_failure_prints_no_summary(datax):
    datax.connection["table"] = ["absent"]
    assert summary(datax.refuses(naming=["absent"])) == {}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_signal_ends_the_job_with_143_and_publishes_nothing(lalian, datax, database, number):
    before = tree(datax.table_folder)
    datax.query("select id, get_lock(database(), 200) from items", "id INT waited INT")
    database.execute("select get_lock(database(), 0)")
    process = lalian.start(*datax.command())
    waiting = "select 1 from information_schema.processlist where db = database() and state = 'User lock'"
    while process.poll() is None and not database.execute(waiting):
        time.sleep(0.01)
    process.send_signal(number)
    assert finish(process).code == 143
    assert datax.lines() == []
    assert tree(datax.table_folder) == before
