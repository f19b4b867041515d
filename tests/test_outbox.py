"""What Redis does not take waits in the outbox, and keeps its place."""
import os
import re
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from delivery import Reporter, runs, settle, statuses, stream, streamed
from proxy import Proxy
from servers import free_port, wait_until


def stranded(site, *script_ids, **limits):
    """A reporter that made these reports while Redis was away. Redis is now back."""
    reporter = Reporter(site, limits, port=free_port())
    for script_id in script_ids:
        assert reporter.publish(script_id).returncode == 0
    assert len(reporter.waiting()) == len(script_ids)
    reporter.configure(port=site.redis.port)
    return reporter


def streamed_ids(site):
    return [report["script_id"] for report in streamed(site)]


def test_flush_sends_in_order_and_once(site):
    reporter = stranded(site, *"cab")
    assert reporter.flush() == "Sent 3 reports.\n"
    assert reporter.flush() == ""
    assert streamed_ids(site) == list("cab") and site.client.xlen(stream(site)) == 3


@pytest.mark.parametrize("command", [("publish", "new", "", "", "", "done"),
                                     ("run", "--id", "new", "--", "true")], ids=["publish", "run"])
def test_the_next_report_takes_the_waiting_ones_along(site, command):
    reporter = stranded(site, *"ba")
    wait_until(lambda: reporter.command(*command).returncode == 0 and not reporter.waiting())
    assert streamed_ids(site)[:3] == ["b", "a", "new"]


def test_flush_fails_and_keeps_all_while_redis_is_away(site):
    reporter = Reporter(site, port=free_port())
    assert reporter.flush() == "", "with nothing to send, Redis is not needed"
    reporter.publish("a")
    result = reporter.command("flush")
    assert result.returncode == 1 and str(reporter.outbox) in result.stderr
    assert len(reporter.waiting()) == 1


def test_it_is_private_whatever_the_umask(site):
    reporter = Reporter(site, port=free_port())
    reporter.publish("a", umask=0)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (reporter.outbox, *reporter.waiting())]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize("flaw", ["open to others", "a link"])
def test_a_folder_that_is_not_private_is_neither_read_nor_written(site, flaw):
    reporter = stranded(site, "planted")
    if flaw == "a link":
        reporter.outbox.symlink_to(reporter.outbox.rename(site.folder / "elsewhere"))
    else:
        reporter.outbox.chmod(0o777)
    result = reporter.command("flush")
    assert result.returncode == 1 and str(reporter.outbox) in result.stderr
    wait_until(lambda: reporter.publish("mine").returncode == 0)
    assert set(streamed_ids(site)) == {"mine"}

    reporter.configure(port=free_port())
    result = reporter.publish("elsewhere")
    assert len(reporter.waiting()) == 1
    reporter.configure(port=site.redis.port)
    reporter.command("flush")
    os.rmdir(re.search("reports wait in (/var/tmp/.*)", result.stderr)[1])
    assert set(streamed_ids(site)) == {"mine", "elsewhere"}


def test_a_full_outbox_refuses_new_reports_and_keeps_the_old(site):
    reporter = stranded(site, *"abc", outbox_limit="12KB")
    reporter.configure(port=free_port())
    result = reporter.publish("d")
    assert result.returncode == 1 and "is full" in result.stderr
    assert reporter.command("run", "--id", "e", "--", "true").returncode == 0
    reporter.configure(port=site.redis.port)
    reporter.flush()
    assert streamed_ids(site) == list("abc")


@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_file_is_set_aside_and_blocks_nothing(site, kept):
    reporter = stranded(site, *"abc")
    damaged = reporter.waiting()[1]
    os.truncate(damaged, kept)
    assert reporter.flush() == "Sent 2 reports.\n"
    assert streamed_ids(site) == ["a", "c"]
    assert os.listdir(reporter.outbox) == [f"{damaged.name}.damaged"]


def test_many_wrappers_share_it_while_redis_comes_and_goes(site):
    def report_five_times(script_id):
        for attempt in range(5):
            if script_id == "a":
                (proxy.come_up if attempt % 2 else proxy.go_down)()
            assert reporter.publish(script_id, "done", "--attempt", attempt).returncode == 0

    with Proxy(site.redis) as proxy, ThreadPoolExecutor(8) as pool:
        reporter = Reporter(site, port=proxy.port)
        list(pool.map(report_five_times, "abcdefgh"))
        proxy.come_up()
        list(pool.map(lambda _: reporter.flush(), range(3)))
    reports = streamed(site)
    for script_id in "abcdefgh":
        assert [r["attempt"] for r in reports if r["script_id"] == script_id] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("rebooted", [False, True])
def test_an_old_report_enters_history_but_replaces_no_newer_row(site, rebooted):
    site.bridge().start()
    old = stranded(site, "by stream", "by channel", "alone")
    for file in old.waiting() if rebooted else ():
        file.rename(file.with_name(file.name.split("-")[0] + "-0therb00t-999999999999999.json"))
    Reporter(site).deliver("by stream", "failed")
    site.publish({"script_id": "by channel", "status": "failed"})
    settle(site)
    old.flush()
    settle(site)
    assert statuses(site) == {"by stream": "failed", "by channel": "failed", "alone": "complete"}
    assert len(runs(site)) == 5
    made = dict(site.sql("SELECT script_id, exec_time FROM script_statuses_redis"))
    assert made["alone"] <= made["by stream"]


def test_a_report_that_redis_executes_late_replaces_no_newer_row(site):
    site.bridge().start()
    with Proxy(site.redis) as proxy:
        slow = Reporter(site, port=proxy.port)
        proxy.hold(b"XADD")
        assert slow.publish("a", "failed").returncode == 0
        if not proxy.requests_held:  # it gave up even before that
            slow.command("flush")
        Reporter(site).deliver("a", "complete")
        settle(site)
        proxy.release()
        wait_until(lambda: len(runs(site)) == 2)
        assert statuses(site) == {"a": "complete"}
        slow.flush()
    settle(site)
    assert statuses(site) == {"a": "complete"}
    assert runs(site) == [("a", "failed"), ("a", "complete")]


def test_a_stall_in_redis_does_not_make_an_old_report_new(site):
    site.bridge().start()
    with Proxy(site.redis) as proxy, ThreadPoolExecutor() as pool:
        old = stranded(site, "a")
        Reporter(site).deliver("a", "failed")
        old.configure(port=proxy.port)
        proxy.hold(b"TIME")
        flushed = pool.submit(old.flush)
        wait_until(lambda: proxy.requests_held)
        time.sleep(1)  # the stall
        proxy.release()
        flushed.result()
    settle(site)
    assert runs(site) == [("a", "complete"), ("a", "failed")]
    assert statuses(site) == {"a": "failed"}


@pytest.mark.parametrize("old, new, health", [("complete", "failed", "failed"),
                                              ("failed", "complete", "ok")])
def test_an_old_report_does_not_speak_for_a_step_that_ran_again(site, old, new, health):
    site.bridge().start()
    away = Reporter(site, port=free_port())
    away.publish("a", old, "--step", "extract")
    Reporter(site).deliver("a", new, "--step", "extract")
    Reporter(site).deliver("a", "complete", "--step", "load")
    away.configure(port=site.redis.port)
    away.flush()
    settle(site)
    assert len(runs(site)) == 3
    assert site.value("SELECT health FROM script_health") == health


def test_what_was_reported_with_broken_settings_leaves_once_they_are_mended(site):
    reporter = Reporter(site, port="none")
    result = reporter.publish("a")
    reporter.configure(port=site.redis.port)
    assert reporter.flush() == "Sent 1 report.\n"
    os.rmdir(re.search("reports wait in (.*)", result.stderr)[1])
    assert streamed_ids(site) == ["a"]


def test_a_status_called_heartbeat_waits_like_any_other(site):
    reporter = Reporter(site, port=free_port())
    assert reporter.publish("a", "heartbeat").returncode == 0
    assert len(reporter.waiting()) == 1


def test_the_default_folder_keeps_reports_until_the_settings_are_mended(site):
    reporter = Reporter(site, port="none")
    del reporter.settings["reporter"]
    reporter.configure()
    result = reporter.publish("a")
    folder = re.search(rf"/var/tmp/statusbridge-{os.geteuid()}-\w{{12}}$", result.stderr)[0]
    try:
        assert result.returncode == 0 and "port" in result.stderr
        other = Reporter(site)
        del other.settings["reporter"]
        other.configure()
        assert other.flush() == "", "another INI file has another outbox"
        reporter.configure(port=site.redis.port)
        assert reporter.flush() == "Sent 1 report.\n"
        assert streamed_ids(site) == ["a"]
    finally:
        shutil.rmtree(folder)
