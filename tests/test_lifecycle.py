"""Killing, stopping and reloading a bridge."""
import random
import time

import pytest
from numbered import Reports, assert_written_once, begin, gaps, written
from proxy import Proxy
from servers import wait_until


def test_killed_at_random_points_while_writing(site):
    reports = Reports(site)
    with Proxy(site.mysql) as proxy:
        bridge = site.bridge(mysql={"port": proxy.port}).start()
        site.wait_for_tables()
        pauses = random.Random(1)
        for _ in range(6):
            proxy.go_down()
            reports.publish(1000)
            reports.wait_until_spooled(bridge)
            bridge.kill()
            proxy.come_up()
            for _ in range(3):
                bridge.start(listening=False)
                time.sleep(pauses.uniform(0, 0.15))
                bridge.kill()
            bridge.start()
        reports.assert_all_written_once()


def test_killed_at_random_points_while_receiving(site):
    bridge, reports = begin(site)
    pauses = random.Random(2)
    with reports.flowing():
        for _ in range(10):
            time.sleep(pauses.uniform(0, 0.3))
            bridge.kill()
            bridge.start()
    last = reports.publish()
    site.settle()
    assert_written_once(site, sorted({*written(site), *last}))
    assert gaps(site)


@pytest.mark.parametrize("passive", ["no", "yes"])
def test_a_stop_loses_nothing_that_was_published_before(site, passive):
    bridge, reports = begin(site, redis={"passive": passive})
    reports.publish(5000)
    bridge.stop()
    bridge.start()
    reports.assert_all_written_once()


def test_a_restart_does_not_bring_back_pruned_history(site):
    bridge, reports = begin(site, bridge={"history_keep": "1s"})
    wait_until(lambda: not written(site), what="history to be pruned")
    bridge.stop()
    bridge.configure(bridge={"history_keep": None})
    bridge.start()
    assert_written_once(site, reports.publish())


def test_a_stop_does_not_wait_for_a_hanging_mysql(site):
    with Proxy(site.mysql) as proxy:
        bridge, reports = begin(site, mysql={"port": proxy.port})
        proxy.silence()
        reports.publish(1000)
        bridge.stop()
        assert "the spool keeps what is not yet in MySQL" in bridge.log
    bridge.configure(mysql={"port": site.mysql.port})
    bridge.start()
    reports.assert_all_written_once()


def test_a_stop_does_not_wait_for_a_hanging_redis(site):
    with Proxy(site.redis) as proxy:
        bridge, reports = begin(site, redis={"port": proxy.port})
        proxy.silence()
        bridge.stop()
    assert written(site) == list(range(reports.count))


def test_a_stop_is_a_gap(site):
    bridge, reports = begin(site)
    heard = range(reports.count)
    before = time.time()
    bridge.stop()
    stopped = time.time()
    reports.publish()
    starting = time.time()
    bridge.start()
    after = time.time()
    assert_written_once(site, [*heard, *reports.publish()])
    assert gaps(site) == [("no bridge was running", None)]
    [(ended, length)] = site.sql("SELECT ended_us / 1e6, duration_ms / 1e3 FROM script_gaps")
    assert before - 1 <= ended - length <= stopped and starting <= ended <= after


def test_reloading_under_load_loses_nothing(site):
    bridge, reports = begin(site)
    channels = [site.channel]
    with reports.flowing():
        for times in range(2, 6):
            channels.insert(0, f"{site.channel}_{times}")
            bridge.reload(redis={"channel": ", ".join(channels)})
            bridge.wait_for_log("Redis: listening", times)
            reports.wait_for_more()
    for channel in channels:
        reports.publish(channel=channel)
    reports.assert_all_written_once()
    assert gaps(site) == []


def test_reloading_a_passive_bridge_s_other_settings_loses_nothing(site):
    bridge, reports = begin(site, redis={"passive": "yes"})
    with reports.flowing():
        bridge.reload(bridge={"history_keep": "30d"})
        bridge.wait_for_log("MySQL: writing", times=2)
    reports.assert_all_written_once()
    assert gaps(site) == []


def test_reloading_drops_a_channel(site):
    dropped = f"{site.channel}_old"
    bridge, reports = begin(site, redis={"channel": f"{dropped}, {site.channel}"})
    reports.publish(channel=dropped)
    bridge.reload(redis={"channel": site.channel})
    wait_until(lambda: site.client.pubsub_numsub(dropped)[0][1] == 0, what="no subscriber")
    reports.assert_all_written_once()


def test_a_bad_file_keeps_the_old_settings(site):
    bridge, reports = begin(site)
    with reports.flowing():
        bridge.reload(redis={"channel": f"{site.channel}_new"}, bridge={"history": "perhaps"})
        bridge.wait_for_log("keeping the old settings")
    reports.assert_all_written_once()
    assert gaps(site) == []


def test_a_second_process_on_one_state_dir_is_refused(site):
    bridge, reports = begin(site)
    second = bridge.command("subscribe")
    assert second.returncode == 1
    assert "another bridge is using this state_dir" in second.stderr
    reports.publish()
    reports.assert_all_written_once()
