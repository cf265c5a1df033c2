"""A log that is damaged, or that breaks off, gives an exact day or none."""

import struct
import zlib

import pytest

from support.calendar import pass_day
from support.proxy import proxy_to
from support.runner import finish, wait_for_notice, wait_until
from support.servers import READER, on

MANY = "insert into orders select a.id * 1000 + b.id, 'many', 'more' from digits a, digits b"


def damage(calendar, change, *, checksum):
    """Changes the bytes of the newest file's last update, and begins another file."""
    name, start, _, _, end, _ = [event for event in calendar.events() if event[2].startswith("Update_rows")][-1]
    calendar.execute("flush binary logs")
    with (calendar.database.server.folder / "data" / name).open("r+b") as file:
        file.seek(start)
        event = bytearray(file.read(end - start))
        change(event)
        if checksum:
            event[-4:] = struct.pack("<I", zlib.crc32(event[:-4]))
        file.seek(start)
        file.write(event)


def give_unknown_type(event):
    event[4] = 99


def overrun_the_row(event):
    event[event.rindex(b"for ") - 1] = 200


def change_a_letter(event):
    event[event.rindex(b"for ")] = ord("F")


@pytest.mark.parametrize(("change", "cause"), [(give_unknown_type, "type 99"), (overrun_the_row, "cannot read")])
def test_an_event_that_cannot_be_read_is_a_gap(shop, change, cause):
    pass_day(shop)
    damage(shop, change, checksum=True)
    pass_day(shop)
    assert cause in shop.run().json_lines()[0]["warnings"][0]
    shop.assert_exact()


def test_a_wrong_checksum_stops_the_run_until_the_file_is_purged(shop):
    pass_day(shop)
    damage(shop, change_a_letter, checksum=False)
    shop.pipeline.refuses_run(shop.day(1), naming=["checksum", "PURGE BINARY LOGS"])
    shop.purge_log()
    pass_day(shop)
    shop.run()
    shop.assert_exact(but=(1,))


def pass_busy_day(calendar, digits):
    values = ", ".join(f"({number})" for number in range(1, digits))
    pass_day(calendar, "create table digits (id int)", f"insert into digits values {values}", MANY)


def test_a_stream_that_is_cut_gives_no_day_and_is_tried_again(shop):
    pass_busy_day(shop, 100)
    with proxy_to(shop.database.server.port) as proxy:
        shop.configure("orders", url=shop.database.url(port=proxy.port), tls="disabled", retries=0)
        for proxy.cut_after in (60_000, 90_001, 120_002):
            shop.pipeline.refuses_run(shop.day(1), naming=["after binlog.0"])

        shop.configure("orders", url=shop.database.url(port=proxy.port), tls="disabled", retries=30)
        process = shop.lalian.start("run")
        wait_for_notice(process, "after binlog.0")
        proxy.cut_after = None
        assert finish(process).code == 0
    shop.assert_exact()


@on("mysql", "mariadb")
def test_a_dump_that_is_killed_does_not_pass_for_the_logs_end(shop):
    """The server ends it as it ends a whole one."""
    pass_busy_day(shop, 10)
    shop.execute("create table filling (text longblob)", *["insert into filling values (repeat('x', 1e5))"] * 500)
    dumps = f"select id from information_schema.processlist where user = '{READER}' and command = 'Binlog Dump'"
    with proxy_to(shop.database.server.port) as proxy:
        shop.configure("orders", url=shop.database.url(port=proxy.port), tls="disabled", retries=0)
        # More than is sent while lalian only looks at the start of a file.
        proxy.hold_after = 15_000_000
        process = shop.lalian.start("run")
        wait_until(lambda: len(proxy.overheard) > proxy.hold_after and len(shop.execute(dumps)) == 1, process)
        shop.execute(f"kill query {shop.execute(dumps)[0][0]}")
        proxy.hold_after = None
        outcome = finish(process)
    assert (outcome.code, shop.pipeline.ods_days()) == (1, [shop.first]), outcome.output
