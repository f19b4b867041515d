"""The log: one line for an event, with its level, and never a flood."""
import re


def journal_at(path):
    """The environment with which systemd says that a stream leads to the journal."""
    path.touch()
    return {"JOURNAL_STREAM": f"{path.stat().st_dev}:{path.stat().st_ino}"}


def test_an_event_is_one_line_with_its_time_and_level(site, tmp_path):
    bridge = site.bridge().start(env=journal_at(tmp_path / "another stream"))
    site.publish("two\nlines\x1b[2J")
    bridge.wait_for_log(r"two\x0alines\x1b[2J")
    for line in bridge.log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d (info|warning): ", line)


def test_the_journal_gets_levels_and_no_time(site):
    bridge = site.bridge()
    bridge.start(env=journal_at(bridge.log_file))
    site.publish("junk")
    bridge.wait_for_log("\n<4>1 added to script_rejects")
    bridge.reload(bridge={"history": "maybe"})
    bridge.wait_for_log("\n<3>keeping the old settings")
    assert "<6>Redis: listening" in bridge.log


def test_the_journal_gets_a_failed_start_as_an_error(site):
    bridge = site.bridge(bridge={"history": "maybe"})
    bridge.start(listening=False, env=journal_at(bridge.log_file))
    assert bridge.process.wait(20) == 2
    assert bridge.log.startswith(f"<3>{bridge.ini}:")


def test_a_flood_of_one_event_is_limited_and_hides_no_other(site):
    bridge = site.bridge().start()
    for _ in range(30):
        site.settle()  # which publishes a reject
    bridge.stop()
    assert bridge.log.count("added to script_rejects") == 20
    assert "info: stopped" in bridge.log
