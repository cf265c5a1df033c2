"""Changes that set no usable time arrive through `verify_every`, and a day that may lack some is marked."""

import re
import shutil

import pytest

from support.pipeline import ORDERS, ORDERS_DDL
from support.servers import on_every_server, on_mysql_alone

D1, D2, D3, D4, D5 = (f"2026-03-0{day}" for day in range(1, 6))
NIGHTLY = {**ORDERS, "verify_every": "1d"}


@pytest.fixture
def source(database):
    database.execute("set sql_mode = 'ALLOW_INVALID_DATES'")
    database.execute(ORDERS_DDL)
    database.put("orders", [(number, "unpaid", f"{D1} 10:00:00", None) for number in range(1, 6)])
    return database


def statuses(pipeline, day):
    return pipeline.table().slice(day, "id, status")


@on_mysql_alone
def test_update_and_delete_with_no_time_arrive_the_next_night(pipeline, source):
    pipeline.configure(NIGHTLY)
    assert "verification" not in pipeline.night_after(D1, "--json").json()
    source.execute("update orders set status = 'paid' where id = 1")
    source.execute("delete from orders where id = 2")
    report = pipeline.night_after(D2, "--json").json()
    assert (report["status"], report["read"]) == ("merged", 0)
    assert (report["verification"]["differing_keys"], report["verification"]["fixed"]) == (2, True)
    assert pipeline.table().slice(D2) == source.lines("orders")
    assert len(statuses(pipeline, D1)) == 5
    assert pipeline.approximate() == {}
    last = pipeline.status()["last_verification"]
    assert (last["day"], last["differing_keys"], last["fixed"]) == (D2, 2, True)


@on_mysql_alone
def test_run_that_starts_earlier_than_the_last_still_verifies_and_a_second_run_does_not(lalian, pipeline, source):
    pipeline.configure(NIGHTLY)
    pipeline.night_after(D1)
    pipeline.night_after(D2)
    lalian.set_clock(f"{D4} 00:05:00")
    assert "verified" in lalian("run").stdout
    source.execute("update orders set status = 'after midnight'")
    assert "verification" not in lalian("run", "--json").json()
    assert pipeline.table().lines("status") == ["unpaid"] * 5


@on_mysql_alone
def test_run_for_a_day_before_yesterday_does_not_verify(lalian, pipeline, source):
    pipeline.configure(NIGHTLY)
    pipeline.night_after(D1)
    source.execute("update orders set status = 'paid'")
    assert "verification" not in pipeline.night_after(D4, "--to", D2, "--json").json()


@on_mysql_alone
def test_days_since_the_last_verification_become_approximate_if_it_finds_differences(lalian, pipeline, source):
    pipeline.configure({**ORDERS, "verify_every": "3d"})
    pipeline.night_after(D1)
    source.execute("update orders set status = 'paid' where id = 1")
    verified = ["verification" in pipeline.night_after(day, "--json").json() for day in (D2, D3, D4, D5)]
    assert verified == [False, False, True, False]
    marks = {D2: ["unverified"], D3: ["unverified"]}
    assert pipeline.approximate() == marks
    assert "changes with no time were found later" in pipeline.table().run("log").stdout

    log = pipeline.table().run("log", "--json").json()
    shutil.rmtree(pipeline.table().path)
    lalian("run")
    assert pipeline.table().run("log", "--json").json() == log


@on_mysql_alone
def test_verification_that_finds_nothing_marks_no_day(pipeline, source):
    pipeline.configure({**ORDERS, "verify_every": "2d"})
    for day in (D1, D2, D3):
        pipeline.night_after(day)
    assert (pipeline.status()["last_verification"]["day"], pipeline.approximate()) == (D3, {})


@on_mysql_alone
def test_verification_keeps_within_max_delete_and_is_tried_again(lalian, pipeline, source):
    pipeline.configure({**NIGHTLY, "max_delete": 0.2})
    pipeline.night_after(D1)
    source.execute("delete from orders where id <= 2")
    lines = pipeline.night_after(D2, "--json", code=1).json_lines()
    assert [(line["status"], line["day"]) for line in lines] == [("merged", D2), ("failed", None)]
    assert pipeline.status()["last_error"]["code"] == "MASS_DELETE"
    again = lalian("run", "--allow-mass-delete", "--json").json()
    assert (again["status"], again["verification"]["differing_keys"]) == ("up_to_date", 2)
    assert pipeline.table().slice(D2) == source.lines("orders")
    assert pipeline.status()["last_error"] is None


@on_mysql_alone
def test_one_undo_takes_back_a_night_with_its_verification(lalian, pipeline, source):
    pipeline.configure(NIGHTLY)
    pipeline.night_after(D1)
    before = pipeline.table().lines()
    source.execute("update orders set status = 'paid'")
    pipeline.night_after(D2)
    after = pipeline.table().lines()
    lalian("undo", "orders")
    assert pipeline.table().lines() == before
    lalian("run")
    assert pipeline.table().lines() == after != before


@on_every_server
@pytest.mark.parametrize("is_indexed", [False, True], ids=["scanned", "indexed"])
def test_new_row_whose_times_say_nothing_is_extracted(pipeline, source, is_indexed):
    times = [None, "0000-00-00 00:00:00", "1970-01-01 08:00:00", "2099-01-01 00:00:00"]
    if is_indexed:
        source.execute("alter table orders add key (created), add key (modified)")
    else:
        times += ["2026-00-00 00:00:00", "2026-01-00 00:00:00", "2025-02-30 10:00:00"]
    pipeline.configure(ORDERS, tls="disabled")
    pipeline.night_after(D1)
    source.put("orders", [(number, "new", time, time) for number, time in enumerate(times, 10)])
    pipeline.night_after(D2)
    assert pipeline.ods_lines(D2, columns="status") == ["new"] * len(times)


@on_mysql_alone
def test_after_missed_nights_rows_with_no_time_go_to_the_last_day(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    source.put("orders", [(9, "undated", None, None)])
    pipeline.night_after(D4)
    assert pipeline.table().lines("start_time", "id = 9") == [D4]


@on_mysql_alone
@pytest.mark.parametrize("column", ["created", "modified"])
def test_time_in_the_future_hides_a_row_from_neither_run_nor_verify(lalian, pipeline, source, column):
    source.execute(f"update orders set {column} = '2099-01-01' where id = 1")
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    assert "1,unpaid" in statuses(pipeline, D1)
    source.execute("update orders set status = 'paid' where id = 1")
    report = lalian("verify", "--json", code=1).json()
    assert (report["set_aside"], report["differing_keys"]) == (0, 1)
    pipeline.night_after(D2)
    assert "1,paid" in statuses(pipeline, D2)
    assert pipeline.approximate() == {}


@on_mysql_alone
def test_row_belongs_to_a_day_if_any_of_its_modification_times_lies_in_it(pipeline, source):
    source.execute("alter table orders add paid_at datetime, add sent_at bigint")
    pipeline.configure({**ORDERS, "modified": ["modified", "paid_at", "sent_at"]})
    pipeline.night_after(D1)
    source.execute(f"update orders set status = 'paid', paid_at = '{D2} 09:00:00' where id = 1")
    source.execute("update orders set status = 'sent', sent_at = 1772442000 where id = 2")
    source.execute(f"update orders set status = 'later', paid_at = '{D3} 00:05:00' where id = 3")
    pipeline.night_after(D2)
    assert pipeline.ods_lines(D2, columns="status") == ["paid", "sent"]


@on_mysql_alone
def test_day_that_is_read_after_a_later_day_of_changes_is_approximate(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    # Whatever happened to this order on the 2nd is no longer to be seen.
    source.execute(f"update orders set status = 'sent', modified = '{D3} 09:00:00' where id = 1")
    source.put("orders", [(9, "new", f"{D4} 09:00:00", f"{D4} 09:00:00")])
    shown = pipeline.night_after(D4).stdout
    assert pipeline.approximate() == {D2: ["read_late"]}
    assert shown.count("approximate (read more than a day late)") == 1


@on_mysql_alone
def test_missed_nights_are_approximate_if_the_next_key_scan_finds_deletes(pipeline, source):
    pipeline.configure({**ORDERS, "key_scan": True})
    pipeline.night_after(D1)
    pipeline.night_after(D2)
    source.execute("delete from orders where id = 1")
    pipeline.night_after(D5)
    assert pipeline.approximate() == {D3: ["unverified"], D4: ["unverified"]}


@on_mysql_alone
def test_snapshot_that_is_taken_for_a_day_before_yesterday_is_approximate(pipeline, source):
    pipeline.configure({"name": "orders", "key": ["id"]})
    pipeline.night_after(D1)
    pipeline.night_after(D4, "--date", D2)
    assert pipeline.approximate() == {D2: ["read_late"]}


@on_mysql_alone
def test_log_shows_when_each_day_was_read_in_the_pipelines_zone(lalian, pipeline, source):
    pipeline.configure(ORDERS, time_zone="Asia/Shanghai")
    lalian.set_clock(f"{D2} 00:10:00+08:00")
    lalian("run")
    pipeline.night_after(D3, "--date", D1)
    (load,) = lalian("log", "orders", "--json").json()["loads"]
    assert re.fullmatch(rf"{D2} 00:1\d:\d\d\.\d{{3}}\+08:00", load["read_at"])
    assert load["read_at"] in lalian("log", "orders").stdout
