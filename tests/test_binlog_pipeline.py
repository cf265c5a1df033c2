"""The pipeline's commands and settings, on days that come from the binary log."""

import pytest

from support.calendar import ORDERS, ZONE, pass_day, trade
from support.servers import on

pytestmark = on("mysql")

ENTRY = {"name": "orders", "key": ["id"], "max_delete": 1.0}


def test_init_writes_a_pipeline_whose_history_begins_where_the_log_does(calendar):
    calendar.reset_log()
    calendar.execute(
        *ORDERS,
        "create table items (id int primary key, foreign key (id) references orders (id) on delete cascade)",
        "create table sessions (id int primary key) engine memory",
    )
    calendar.watched.append("orders")
    for _ in range(3):
        pass_day(calendar)
    with calendar.database.server_setting("binlog_expire_logs_seconds", 18 * 3600):
        report = calendar.pipeline.init("--binlog", "--time-zone", ZONE).output
    for finding in ["only 18 hours", "cascades", "sessions (its engine is memory)", f"run --from {calendar.first}"]:
        assert finding in report
    settings = calendar.pipeline.settings()
    assert settings["source"]["capture"] == "binlog"
    assert [table.get("capture") for table in settings["table"]] == [None, None, "poll"]

    too_early = ["--table", "orders", "--from", calendar.day(-1)]
    calendar.lalian.refuses("run", *too_early, naming=[f"--from {calendar.first}"])
    calendar.run("--from", calendar.first)
    calendar.assert_exact()


def test_the_log_is_read_once_for_all_tables_and_no_table_is_read(calendar):
    names = ["orders", "second", "third"]
    calendar.execute(*(sql.replace("orders", name) for name in names for sql in ORDERS))
    calendar.configure(*names)
    calendar.night()
    for _ in range(3):
        pass_day(calendar, "update second set buyer = concat(buyer, '!')", "delete from third limit 1")
    with calendar.database.overhearing() as heard:
        calendar.run()
    dumps = [text for text in heard if text.startswith("Log: ")]
    assert len([dump for dump in dumps if not dump.endswith("Pos: 4")]) == 1
    # It is prepared, to learn the columns, and not executed.
    assert len([sql for sql in heard if "from `second`" in sql]) == 1
    for name in names:
        calendar.assert_exact(name)


def test_a_table_changes_its_capture_with_no_false_version(shop):
    for capture in ("poll", "binlog", "binlog", "poll"):
        shop.configure("orders", capture=capture)
        pass_day(shop)
        report = shop.run().json()
        assert (report["new"], report["changed"], report["deleted"]) == (1, 1, 0)
    shop.assert_exact()
    assert shop.kinds() == ["snapshot", "snapshot", "snapshot", "delta", "snapshot"]


@pytest.mark.parametrize(("settings", "cause"), [({"where": "id > 1"}, "where"), ({"key": ["buyer"]}, "unique index")])
def test_a_table_that_the_log_cannot_serve_is_polled_and_the_run_says_so(calendar, settings, cause):
    calendar.execute(*ORDERS)
    calendar.configure(ENTRY | settings)
    for _ in range(2):
        (line,) = calendar.night()
        assert line["kind"] == "snapshot"
        assert [warning for warning in line["warnings"] if "is polled" in warning and cause in warning]


@pytest.mark.parametrize("choice", [{"exclude": ["buyer"]}, {"columns": ["id", "seller"]}])
def test_what_is_masked_or_left_out_reaches_no_file(calendar, choice):
    calendar.execute(*ORDERS, "update orders set buyer = 'hidden', seller = 'private'")
    calendar.configure(ENTRY | choice | {"mask": {"seller": "keep(1,1)"}}, top={"ods": {"format": "text"}})
    calendar.midnight()
    calendar.execute("update orders set seller = 'privacy' where id = 1", "delete from orders where id = 2")
    calendar.run()
    calendar.night()
    table = calendar.pipeline.table()
    assert table.slice(calendar.day(0)) == ["1,p*****e", "2,p*****e", "3,p*****e"]
    assert table.slice(calendar.day(1)) == ["1,p*****y", "3,p*****e"]
    stored = b"".join(file.read_bytes() for file in calendar.pipeline.warehouse.rglob("*") if file.is_file())
    assert b"p*****y" in stored
    assert b"hidden" not in stored
    assert b"priva" not in stored


def test_a_column_that_is_read_from_now_on_costs_a_whole_read(calendar):
    calendar.execute(*ORDERS)
    calendar.configure(ENTRY | {"exclude": ["seller"]})
    calendar.night()
    calendar.configure("orders")
    assert "settings have changed" in calendar.night()[0]["warnings"][-1]
    calendar.assert_exact(since=1)


def test_a_partial_day_and_a_dry_run_leave_the_next_run_its_place(shop):
    trade(shop)
    assert shop.run("--partial").json()["partial"]
    pass_day(shop, "delete from orders where id = 4")
    before = shop.pipeline.ods_entries()
    assert shop.run("--dry-run").json()["status"] == "merged"
    assert shop.pipeline.ods_entries() == before
    pass_day(shop)
    shop.run()
    shop.assert_exact()


def test_a_day_that_is_read_again_or_rebuilt_from_ods_is_the_same(shop):
    for number in (2, 3):
        pass_day(shop, f"delete from orders where id = {number}")
    shop.run()
    table = shop.pipeline.table()
    rows = table.lines()
    trade(shop)
    for day in range(3):
        assert shop.run("--date", shop.day(day), "--re-extract").json()["extracted"]
        assert table.lines() == rows
    shop.purge_log()
    table.path.rename(table.path.with_name("lost"))
    shop.run()
    assert table.lines() == rows
    shop.assert_exact()


def test_days_before_the_first_are_filled_in_exactly(calendar):
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    for number in (2, 3, 4):
        pass_day(calendar, f"delete from orders where id = {number}")
    calendar.run()
    calendar.run("--from", calendar.first)
    calendar.assert_exact()


def test_the_log_is_read_on_while_a_merge_is_held(shop):
    shop.execute("alter table orders rename column buyer to customer")
    shop.midnight()
    assert "--rename buyer=customer" in shop.run(code=1).stderr
    shop.execute("delete from orders where id = 2")
    shop.midnight()
    shop.run(code=1)
    shop.purge_log()
    shop.lalian("alter", "orders", "--rename", "buyer=customer")
    shop.run()
    shop.assert_exact(since=1)


def test_ods_that_keeps_one_day_keeps_the_place(shop):
    shop.configure("orders", top={"ods": {"keep_days": 1}})
    for _ in range(3):
        pass_day(shop)
        shop.run()
    assert shop.kinds() == ["snapshot", "delta", "delta", "delta"]
    shop.assert_exact()


def test_status_warns_once_half_of_the_logs_time_has_passed(calendar):
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    with calendar.database.server_setting("binlog_expire_logs_seconds", 3 * 86400):
        calendar.night()
    assert calendar.lalian("status").stderr == ""
    calendar.midnight("13:00:00")
    unread = calendar.pipeline.status()["unread_binlog"]
    assert unread["is_near_expiry"]
    assert unread["expires_at"].startswith(calendar.day(4))
    assert "may remove the binary log" in calendar.lalian("status").stderr


def test_a_stamp_in_the_future_takes_no_later_change_with_it(shop):
    shop.execute("set original_commit_timestamp = (unix_timestamp() + 9 * 86400) * 1000000")
    pass_day(shop)
    pass_day(shop)
    assert "later than its clock" in shop.run().stderr
    shop.assert_exact()


def test_erase_says_that_the_log_still_has_the_values(shop):
    shop.execute("delete from orders where id = 2")
    shop.night()
    assert "binary log keeps the values" in shop.lalian("erase", "--where", "buyer=bo", "--yes").stderr
    pass_day(shop)
    shop.run()
    assert shop.pipeline.table().lines("id", "id = 2") == []
    shop.assert_exact(since=1)
