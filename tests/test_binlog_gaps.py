"""What the binary log hides: each day is what SELECT gave at its midnight or is marked, and the next ones are exact."""

import pytest

from support.calendar import ORDERS, pass_day, trade
from support.servers import on

HIDDEN = {
    "swapped columns": ["alter table orders modify buyer varchar(9) after seller"],
    "a new column with a default": ["alter table orders add channel varchar(9) default 'web'"],
    "truncate": ["truncate orders", "insert into orders values (1, 'again', null), (2, 'b', 's')"],
    "a truncated partition": [
        "alter table orders partition by hash (id) partitions 2",
        "alter table orders truncate partition p0",
    ],
    "an online swap": [
        "create table _orders_gho like orders",
        "insert into _orders_gho select id, seller, buyer from orders",
        "rename /* gh-ost */ table orders to _orders_del, _orders_gho to orders",
        "drop table _orders_del",
    ],
    "a write as a statement": [
        "set binlog_format = statement",
        "update orders set buyer = concat(buyer, '!')",
        "set binlog_format = row",
    ],
    "a statement through a view": [
        "create or replace view sales as select * from orders",
        "set binlog_format = statement",
        "update sales set buyer = concat(buyer, '!')",
        "set binlog_format = row",
    ],
    "a minimal image": [
        "set binlog_row_image = minimal",
        "update orders set buyer = concat(buyer, '!')",
        "set binlog_row_image = full",
    ],
}


@pytest.mark.parametrize("hidden", HIDDEN)
def test_one_gap_costs_a_whole_read_and_no_day(shop, hidden):
    for at_noon in ([], HIDDEN[hidden], []):
        pass_day(shop, *at_noon)
    trade(shop)
    before, gap, after = shop.run().json_lines()
    shop.assert_exact()
    assert shop.kinds() == ["snapshot", "delta", "snapshot", "delta"]
    assert before["warnings"] == after["warnings"] == []
    assert "read whole, since the binary log has" in gap["warnings"][-1]


@pytest.mark.parametrize("hidden", ["swapped columns", "an online swap", "a write as a statement"])
def test_just_the_days_between_two_gaps_are_marked(shop, hidden):
    for at_noon in ([], HIDDEN[hidden], [], ["alter table orders modify id int after seller"], []):
        pass_day(shop, *at_noon)
    shop.run()
    shop.assert_exact(but=(2, 3))
    assert shop.pipeline.status()["approximate_days"] == [shop.day(2), shop.day(3)]
    # What was logged before the first gap is kept, and nothing lands in another's column.
    assert shop.pipeline.table().slice(shop.day(2), "id, buyer, seller")[-1].startswith(("5,b5,s5", "6,b6,s6"))


def test_a_gap_after_midnight_leaves_yesterday_exact_unless_that_had_one_too(shop):
    for swaps in (True, True, False, False):
        pass_day(shop)
        if swaps:
            shop.execute(*HIDDEN["an online swap"])
        shop.run()
    shop.assert_exact(but=(2,))
    assert shop.kinds() == ["snapshot", "delta", "snapshot", "snapshot", "delta"]


def test_a_first_day_before_a_gap_is_marked(calendar):
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    pass_day(calendar)
    pass_day(calendar, *HIDDEN["truncate"])
    pass_day(calendar)
    calendar.run("--from", calendar.first)
    calendar.assert_exact(but=(0,))


def test_columns_swapped_behind_the_logs_back_mark_every_day_since_the_last_run(shop):
    pass_day(shop)
    pass_day(shop, "set sql_log_bin = 0", *HIDDEN["swapped columns"], "set sql_log_bin = 1")
    shop.run("--to", shop.day(1))
    shop.run()
    for _ in range(2):
        pass_day(shop)
        shop.run()
    shop.assert_exact(but=(1, 2))


def test_statements_that_change_no_row_of_the_table_cost_nothing(shop):
    other = f"{shop.database.name}_other"
    pass_day(
        shop,
        "create index buyers on orders (buyer)",
        "analyze table orders",
        "create table orders_copy like orders",
        "alter table orders_copy add a int",
        "create trigger copying after insert on orders for each row insert into orders_copy (id) values (new.id)",
        f"create database {other}",
        f"use {other}",
        "create table orders (id int)",
        "set binlog_format = statement",
        "insert into orders values (1)",
        "set binlog_format = row",
        f"drop database {other}",
        f"use {shop.database.name}",
    )
    assert shop.run().json()["kind"] == "delta"
    shop.assert_exact()


@pytest.mark.parametrize("loss", ["purge_log", "reset_log"])
def test_the_days_of_a_lost_log_are_marked(shop, loss):
    pass_day(shop)
    pass_day(shop)
    trade(shop)
    getattr(shop, loss)()
    pass_day(shop)
    pass_day(shop)
    shop.run()
    shop.assert_exact(but=(1, 2))


def test_a_log_that_was_reset_under_the_same_name_is_not_taken_for_the_old_one(calendar):
    calendar.reset_log()
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    calendar.night()
    trade(calendar)
    calendar.reset_log()
    # The new file grows past the old position.
    for _ in range(30):
        trade(calendar)
    assert "does not have the binary log from binlog.000001" in calendar.night()[0]["warnings"][0]
    calendar.assert_exact()


def test_the_commit_of_an_xa_transaction_whose_rows_were_purged_is_a_gap(shop):
    with shop.database.server.connect_as_root() as other:
        other.select_db(shop.database.name)
        for sql in ["xa start 'a'", "delete from orders where id = 2", "xa end 'a'", "xa prepare 'a'"]:
            other.query(sql)
        shop.purge_log()
        shop.night()
        shop.night()
        other.query("xa commit 'a'")
    assert "XA transaction" in shop.night()[0]["warnings"][0]
    shop.assert_exact()


FAMILY = [
    "create table users (id int primary key, name varchar(9))",
    """create table orders (id int primary key, user int, code int unique,
        foreign key (user) references users (id) on delete cascade)""",
    """create table items (id int primary key, code int,
        constraint `on delete` foreign key (code) references orders (code) on delete set null on update cascade)""",
    "create table notes (id int primary key, user int, foreign key (user) references users (id))",
    "insert into users values (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')",
    "insert into orders select id, id, id from users",
    "insert into items select id, id from users",
]


def test_a_child_is_read_whole_after_just_the_days_on_which_a_key_may_have_cascaded(calendar):
    calendar.execute(*FAMILY)
    calendar.configure("users", "orders", "items", "notes")
    calendar.night()
    for change, whole in [
        ("update users set name = 'new'", []),
        ("update orders set user = 4 where id = 3", []),
        ("update orders set code = 20 where id = 2", ["items"]),
        ("delete from users where id = 1", ["orders", "items"]),
        ("alter table users comment 'a parent'", ["users", "orders", "items"]),
    ]:
        calendar.execute(change)
        assert [line["table"] for line in calendar.night() if line["kind"] == "snapshot"] == whole, change
    for table in calendar.watched:
        calendar.assert_exact(table)


def test_a_cascade_after_midnight_is_never_taken_for_yesterdays(calendar):
    calendar.execute(*FAMILY)
    calendar.configure("orders")
    calendar.night()
    calendar.midnight()
    calendar.execute("delete from users where id = 1")
    calendar.run()
    calendar.lalian.refuses("verify", "--fix", naming=["cannot be rewound", "users that may have cascaded"])
    calendar.midnight()
    calendar.execute("delete from users where id = 2")
    calendar.run()
    calendar.night()
    calendar.assert_exact(but=(2,))


def test_what_was_kept_out_of_the_log_is_left_to_verification(calendar):
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    calendar.configure({"name": "orders", "key": ["id"], "verify_every": "2d"})
    calendar.night()
    pass_day(calendar, "set sql_log_bin = 0", "delete from orders where id = 2", "set sql_log_bin = 1")
    calendar.run()
    pass_day(calendar)
    # These are today's, and must not be fixed into yesterday.
    trade(calendar)
    calendar.execute("delete from orders where id = 3")
    verification = calendar.run().json()["verification"]
    assert [(found["kind"], found["key"]) for found in verification["differences"]] == [("removed", ["2"])]
    assert calendar.pipeline.approximate() == {calendar.day(1): ["unverified"]}
    calendar.night()
    calendar.assert_exact(since=2)


@on("mysql")
def test_a_table_with_a_marked_day_names_that_feature_for_older_releases(shop):
    def features():
        return shop.pipeline.table().records()[-1].read_text().count('"readers":["unlogged_days"]')

    assert features() == 0
    pass_day(shop, *HIDDEN["truncate"])
    shop.execute(*HIDDEN["truncate"])
    shop.run()
    assert features() == 1
