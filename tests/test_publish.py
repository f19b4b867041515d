"""`statusbridge publish` takes the Python publisher's place."""
import datetime
import json
import socket
import time

import pytest
from delivery import SCHEDULE_TIME, Reporter, settle, streamed
from servers import free_port, wait_until


def test_the_six_arguments_make_a_row_and_a_run(site):
    site.bridge().start()
    reporter = Reporter(site)
    began = datetime.datetime.now(datetime.UTC).replace(tzinfo=None, microsecond=0)
    abroad = {"TZ": "CST-8"}
    assert reporter.deliver("10423311", "start", "start_time", env=abroad) == ""
    assert reporter.deliver("10423311", "complete", "finish_time", env=abroad) == ""
    ended = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    settle(site)
    assert site.sql("SELECT script_id, script_name, schedule_time, schedule_platform, status"
                    " FROM script_statuses_redis") == [
        ("10423311", "sales etl", datetime.datetime(2026, 12, 1, 10, 15), "cron", "complete")]
    [(state, host, start, finish)] = site.sql(
        "SELECT state, host, start_time, finish_time FROM script_runs")
    assert (state, host) == ("ok", socket.gethostname())
    assert began <= start <= finish <= ended
    assert site.sql("SELECT reason FROM script_rejects") == []


def test_options_give_the_other_fields(site):
    site.bridge().start()
    Reporter(site).deliver("a", "失败", "--run-id", "r1", "--step", "load", "--host", "etl7",
                           "--exit-code", "3", "--attempt", "2", "--output", 'no "file"\n100%s')
    settle(site)
    assert site.sql("SELECT status, state, run_id, step, host, exit_code, attempt, output"
                    " FROM script_runs") == [
        ("失败", "failed", "r1", "load", "etl7", 3, 2, 'no "file"\n100%s')]


def test_other_listeners_see_the_familiar_json(site):
    with site.client.pubsub() as listener:
        listener.subscribe(site.channel)
        wait_until(listener.get_message)
        began = int(time.time())
        Reporter(site).deliver("007", "start", "start_time", env={"TZ": "CST-8"})
        heard = json.loads(wait_until(listener.get_message)["data"])
    familiar = {"script_name": "sales etl", "script_id": "007", "schedule_time": SCHEDULE_TIME,
                "schedule_platform": "cron", "status": "start"}
    assert familiar.items() <= heard.items() and "finish_time" not in heard
    start = datetime.datetime.strptime(heard["start_time"] + " +0800", "%Y-%m-%d %H:%M:%S %z")
    assert began <= start.timestamp() <= time.time()
    assert [report["report_id"] for report in streamed(site)] == [heard["report_id"]]


def test_odd_arguments_still_report(site):
    reporter = Reporter(site)
    result = reporter.command("publish", "--", "-7", "caf\udce9", "", "", "done", "finish_time\r")
    assert result.returncode == 0
    reporter.flush()
    [report] = streamed(site)
    assert (report["script_id"], report["script_name"]) == ("-7", "caf\ufffd")
    assert "finish_time" in report


@pytest.mark.parametrize("arguments, named", [
    (["a", "name", "", "cron"], "STATUS"),
    (["a", "name", "", "cron", "done", "finish_time", "more"], "more"),
    (["", "name", "", "cron", "done"], "ID"),
    (["x" * 192, "name", "", "cron", "done"], "191"),
    (["a", "name", "", "cron", " "], "STATUS"),
    (["a", "name", "", "cron", "done", "end_time"], "end_time"),
    (["a", "name", "", "cron", "done", "--exit-code", "bad"], "--exit-code"),
])
def test_a_wrong_call_is_named_and_sends_nothing(site, arguments, named):
    reporter = Reporter(site)
    result = reporter.command("publish", *arguments)
    assert result.returncode == 2 and named in result.stderr
    assert streamed(site) == [] and reporter.waiting() == []


def test_it_succeeds_with_one_line_when_redis_is_down(site):
    reporter = Reporter(site, port=free_port())
    result = reporter.publish("a")
    assert (result.returncode, result.stdout) == (0, "")
    [line] = result.stderr.splitlines()
    assert "Redis" in line and str(reporter.outbox) in line
    assert len(reporter.waiting()) == 1


def test_mysqls_password_need_not_be_readable(site):
    reporter = Reporter(site)
    reporter.settings["mysql"] = {"password_file": site.folder / "missing"}
    reporter.configure()
    assert reporter.deliver("a") == ""
    assert reporter.command("run", "--id", "b", "--", "true").returncode == 0
    reporter.flush()
    assert {report["script_id"] for report in streamed(site)} == {"a", "b"}
