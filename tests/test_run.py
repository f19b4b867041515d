"""What `statusbridge run` reports, and that a failure to report never breaks the job."""
import json
import os
import re
import socket
import time

import pytest
from harness import PROGRAM, ROOT
from servers import LOOPBACK, free_port, wait_until
from wrapped import Wrapper, finish, python, sh


@pytest.fixture
def wrapper(site):
    with Wrapper(site) as wrapper:
        yield wrapper


@pytest.fixture
def bridge(wrapper, site):
    wrapper.bridge.start()
    site.wait_for_tables()
    return wrapper.bridge


def finished_runs(site, columns, count=1):
    def rows():
        found = site.sql(f"SELECT {columns} FROM script_runs WHERE exit_code IS NOT NULL "
                         "ORDER BY position")
        return found if len(found) >= count else None
    return wait_until(rows, what=f"{count} finished runs")


def test_a_run_has_a_start_and_an_end(wrapper, site):
    assert wrapper.run(["true"], "--name", "sales etl", "--platform", "cron", "--attempt", "2",
                       "--schedule-time", "2026-12-01 10:15:00") == (0, b"", b"")
    start, end = [report for report in wrapper.reports() if report["status"] != "heartbeat"]
    common = {"script_id": "job", "script_name": "sales etl", "schedule_platform": "cron",
              "schedule_time": "2026-12-01 10:15:00", "attempt": 2, "host": socket.gethostname(),
              "run_id": start["run_id"]}
    assert start.items() >= {**common, "status": "start"}.items()
    assert end.items() >= {**common, "status": "complete", "exit_code": 0}.items()
    assert "exit_code" not in start


def test_each_ending_makes_a_row_that_tells_it(wrapper, site, bridge):
    wrapper.run(["true"])
    wrapper.run(sh("exit 3"))
    wrapper.run(sh("kill -KILL $$"))
    wrapper.run(["./missing"])
    wrapper.run(sh("exit 124"), "--timeout", "1m")
    wrapper.run(["sleep", "60"], "--timeout", "100ms")
    assert finished_runs(site, "status, state, exit_code", 6) == [
        ("complete", "ok", 0), ("failed", "failed", 3), ("failed", "failed", 137),
        ("failed", "failed", 127), ("failed", "failed", 124), ("timeout", "failed", 124)]
    assert site.sql("SELECT COUNT(*), COUNT(DISTINCT run_id), MIN(host) FROM script_runs") == [
        (6, 6, socket.gethostname())]
    assert site.sql("SELECT script_name, status, health FROM script_health") == [
        ("job", "timeout", "failed")]


def test_the_duration_is_in_milliseconds(wrapper, site, bridge):
    began = time.monotonic()
    wrapper.run(["sleep", "0.25"])
    elapsed = time.monotonic() - began
    [(duration,)] = finished_runs(site, "duration_ms")
    assert 250 <= duration <= elapsed * 1000 + 1


def test_heartbeats_go_to_the_stream_only_and_change_no_status(wrapper, site):
    wrapper.bridge.configure(reporter={"heartbeat": "100ms"})
    with site.client.pubsub() as listener:
        listener.subscribe(site.channel)
        assert listener.get_message(timeout=20)["type"] == "subscribe"
        process = wrapper.start(["cat"])
        wait_until(lambda: [r["status"] for r in wrapper.reports()].count("heartbeat") >= 3)
        assert len({report["run_id"] for report in wrapper.reports()}) == 1

        wrapper.bridge.start()
        site.wait_for_tables()
        wait_until(lambda: site.value("SELECT heartbeat_at FROM script_health"), what="a heartbeat")
        assert site.sql("SELECT status, health FROM script_health") == [("start", "running")]
        assert site.sql("SELECT status FROM script_runs") == [("start",)]

        assert finish(process) == (0, b"", b"")
        heard = [json.loads(listener.get_message(timeout=20)["data"]) for _ in range(2)]
        assert [report["status"] for report in heard] == ["start", "complete"]


def test_a_killed_wrapper_leaves_its_run_open(wrapper):
    process = wrapper.start(["cat"])
    wait_until(wrapper.reports)
    process.kill()
    finish(process)
    assert {report["status"] for report in wrapper.reports()} <= {"start", "heartbeat"}


def test_the_documented_loop_hides_no_failed_step(wrapper, site, bridge):
    loop = re.search(r"```sh\n(status=0\n.*?)```", (ROOT / "docs/reporting.md").read_text(), re.S)
    runs = []

    def run_loop(schedule_time, **exit_codes):
        for name, code in exit_codes.items():
            (wrapper.folder / f"{name}.sh").write_text(f"#!/bin/sh\nexit {code}\n")
            (wrapper.folder / f"{name}.sh").chmod(0o755)
        status, _, _ = finish(wrapper.spawn(sh(loop[1]), env={
            **os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "TASK_ID": "7",
            "STATUSBRIDGE_CONFIG": str(bridge.ini), "SCHEDULE_TIME": schedule_time}))
        runs[:] = finished_runs(site, "step, exit_code", len(runs) + 3)
        return status, *site.sql("SELECT status, health, failed_steps FROM script_health")[0]

    monday, tuesday = "2026-11-30 10:15:00", "2026-12-01 10:15:00"
    assert run_loop(monday, extract=3, load=0) == (1, "complete", "failed", "extract.sh\nclean.sh")
    assert runs == [("extract.sh", 3), ("clean.sh", 127), ("load.sh", 0)]
    assert run_loop(monday, extract=0) == (1, "complete", "failed", "clean.sh")
    assert run_loop(monday, clean=0) == (0, "complete", "ok", None)
    assert run_loop(tuesday, load=1) == (1, "failed", "failed", "load.sh")


def test_a_failed_step_counts_until_a_later_schedule_time(wrapper, site, bridge):
    def health_after(count, command, step, day):
        wrapper.run([command], "--step", step, "--schedule-time", f"2026-12-0{day} 10:00:00")
        finished_runs(site, "step", count)
        return site.sql("SELECT health, failed_steps FROM script_health")[0]

    assert health_after(1, "false", "extract", day=2) == ("failed", "extract")
    assert health_after(2, "true", "extract", day=1) == ("failed", "extract")
    assert health_after(3, "true", "load", day=2) == ("failed", "extract")
    assert health_after(4, "true", "load", day=3) == ("ok", None)


def test_without_schedule_times_a_good_run_of_the_whole_clears_failed_steps(wrapper, site, bridge):
    wrapper.run(["false"], "--step", "old name")
    finished_runs(site, "step")
    assert site.value("SELECT health FROM script_health") == "failed"
    wrapper.run(["true"])
    finished_runs(site, "step", 2)
    assert site.value("SELECT health FROM script_health") == "ok"


def test_output_is_stored_when_wanted(wrapper, site, bridge):
    for options in [], ["--keep-output", "always"], ["--keep-output", "never"]:
        wrapper.run(sh("echo good"), *options)
        wrapper.run(sh("echo bad >&2; exit 1"), *options)
    wrapper.run(sh("echo slow; exec sleep 60"), "--timeout", "500ms")
    assert [output for output, in finished_runs(site, "output", 7)] == [
        None, "bad\n", "good\n", "bad\n", None, None, "slow\n"]


def test_the_last_8_kib_are_stored_whatever_their_bytes(wrapper, site, bridge):
    numbers = "".join(f"{n}\n" for n in range(100_000))
    cases = [(numbers.encode(), numbers[-8192:]),
             (b"a\0b\xff\x1b[0m\"'\\%s\r\n" + "😀".encode(), "a\ufffdb\ufffd\x1b[0m\"'\\%s\r\n😀"),
             ("€".encode() * 3000, "€" * (8192 // 3)),
             (b"\xff" * 9000 + b"end", "\ufffd" * 8189 + "end"),
             (b"\x01" * 9000, "\x01" * 8192)]
    for written, _ in cases:
        assert wrapper.run(sh("cat; exit 1"), input=written) == (1, written, b"")
    assert finished_runs(site, "output", len(cases)) == [(stored,) for _, stored in cases]
    assert site.sql("SELECT reason FROM script_rejects") == []


@pytest.mark.parametrize("command", [["false", "--password=hunter2"], ["./missing", "hunter2"],
                                     ["PASSWORD=hunter2", "true"], ["login --password hunter2"]])
def test_arguments_and_environment_are_never_reported(wrapper, command):
    wrapper.run(command, "--keep-output", "always", env={**os.environ, "TOKEN": "hunter2"})
    assert wrapper.outcome()[0] == "failed"
    assert "hunter2" not in json.dumps(wrapper.reports())


@pytest.mark.parametrize("options", [["--timeout", "soon"], ["--kill-after", "-1s"], ["--id", ""],
                                     ["--keep-output", "maybe"], ["--attempt", "x"], ["--what"]])
def test_a_wrong_call_runs_and_reports_nothing(wrapper, options):
    status, output, errors = wrapper.run(["echo", "ran"], *options)
    assert (status, output, wrapper.reports()) == (2, b"", [])
    assert options[0].encode() in errors


def assert_job_is_unharmed(wrapper, reason, **popen):
    """The bounds allow for a busy machine, yet are below the 2 s that a visit to Redis may take."""
    began = time.monotonic()
    status, output, errors = wrapper.run(
        python("import time; print(time.monotonic()); raise SystemExit(3)"), **popen)
    assert status == 3
    assert float(output) - began < 1.5
    assert time.monotonic() - float(output) < 1.8
    [line] = errors.decode().splitlines()
    assert line.startswith("statusbridge: ") and reason in line


def assert_reports_follow(wrapper):
    wrapper.bridge.configure(redis={"port": wrapper.site.redis.port})
    assert wrapper.outcome() == ("failed", 3)
    assert [report["status"] for report in wrapper.reports()] == ["start", "failed"]


def test_redis_is_down(wrapper):
    wrapper.bridge.configure(redis={"port": free_port()})
    assert_job_is_unharmed(wrapper, "refused")
    assert_reports_follow(wrapper)


def test_redis_hangs(wrapper):
    with socket.create_server((LOOPBACK, free_port())) as silent:
        wrapper.bridge.configure(redis={"port": silent.getsockname()[1]})
        assert_job_is_unharmed(wrapper, "Redis did not answer")
    assert_reports_follow(wrapper)


@pytest.mark.parametrize("damage", [
    pytest.param(lambda ini: None, id="missing"),
    pytest.param(lambda ini: ini.mkdir(), id="folder"),
    pytest.param(lambda ini: ini.write_text("[redis]\nport = none\nnonsense\n"), id="wrong")])
def test_the_settings_are_unreadable(wrapper, damage):
    ini = wrapper.bridge.ini
    ini.unlink()
    damage(ini)
    assert_job_is_unharmed(wrapper, str(ini), env={
        **os.environ, "STATUSBRIDGE_REPORTER_OUTBOX_DIR": str(wrapper.folder),
        "STATUSBRIDGE_REDIS_PORT": str(free_port())})
    if ini.is_dir():
        ini.rmdir()
    assert_reports_follow(wrapper)


def test_neither_redis_nor_the_outbox_takes_the_report(wrapper):
    wrapper.bridge.configure(redis={"port": free_port()}, reporter={"outbox_limit": "4KB"})
    assert_job_is_unharmed(wrapper, "a report is lost")
