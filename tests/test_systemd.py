"""The installed files, and what the bridge tells systemd."""
import configparser
import socket
import subprocess
import time
import uuid

import pytest
from harness import PROGRAM
from servers import free_port


class Supervisor:
    """systemd's end of the notify protocol."""

    def __init__(self, listener):
        name = f"statusbridge-{uuid.uuid4()}"
        listener.bind(f"\0{name}")
        self.listener = listener
        self.env = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "600000"}

    def expect(self, text):
        """Returns the fields of the next notification that holds `text`."""
        deadline = time.monotonic() + 20
        while (left := deadline - time.monotonic()) > 0:
            self.listener.settimeout(left)
            if text in (message := self.listener.recv(4096).decode()):
                return dict(line.split("=", 1) for line in message.splitlines())
        raise TimeoutError(f"no notification held {text!r}")


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        yield Supervisor(listener)


def read_sound_unit(prefix, name, instance=""):
    """An installed unit, in which systemd finds no fault."""
    path = prefix / "lib/systemd/system" / name
    verdict = subprocess.run(
        ["systemd-analyze", "verify", path.with_name(name.replace("@", f"@{instance}"))],
        capture_output=True, text=True)
    assert verdict.returncode == 0 and "statusbridge" not in verdict.stderr, verdict.stderr
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    assert unit.read(path)
    return unit


def test_install_gives_the_program_its_samples_and_sound_units(tmp_path):
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--prefix", tmp_path], check=True)
    program = tmp_path / "bin/statusbridge"
    for sample in "statusbridge.ini", "full.ini":
        subprocess.run([program, "check", "--config-only", "-c",
                        tmp_path / "share/statusbridge" / sample], check=True)

    service = read_sound_unit(tmp_path, "statusbridge.service")["Service"]
    assert service["ExecStart"] == f"{program} subscribe"
    assert (service["Type"], service["DynamicUser"]) == ("notify", "yes")
    assert service["StateDirectory"] == "statusbridge" and service["WatchdogSec"]

    flush = read_sound_unit(tmp_path, "statusbridge-flush@.service", "etl")["Service"]
    assert (flush["Type"], flush["User"]) == ("oneshot", "%i")
    assert flush["ExecStart"] == f"{program} flush"
    assert "PrivateTmp" not in flush and "DynamicUser" not in flush, "they would hide the outbox"
    timer = read_sound_unit(tmp_path, "statusbridge-flush@.timer", "etl")
    assert timer["Timer"]["OnCalendar"] == "minutely"
    assert timer["Install"]["WantedBy"] == "timers.target"


def test_what_is_published_after_ready_is_heard_and_counted(site, systemd):
    site.bridge().start(listening=False, env=systemd.env)
    systemd.expect("READY=1")
    assert site.publish({"script_id": "a", "status": "done"}, "junk") == [1, 1]
    systemd.expect("STATUS=Redis up, MySQL up; 2 received, 1 written, 1 rejected, 0 lost")


def test_it_is_ready_and_feeds_the_watchdog_with_both_servers_down(site, systemd):
    bridge = site.bridge(redis={"port": free_port()}, mysql={"port": free_port()})
    bridge.start(listening=False, env=systemd.env)
    systemd.expect("READY=1")
    for _ in range(3):
        assert systemd.expect("WATCHDOG=1")["STATUS"].startswith("Redis DOWN, MySQL DOWN")


def test_reloads_and_the_stop_are_announced(site, systemd):
    bridge = site.bridge().start(env=systemd.env)
    systemd.expect("READY=1")
    for history, outcome in ("no", "reloaded the settings"), ("maybe", "keeping the old settings"):
        asked = time.monotonic_ns() // 1000
        bridge.reload(bridge={"history": history})
        assert int(systemd.expect("RELOADING=1")["MONOTONIC_USEC"]) >= asked
        systemd.expect("READY=1")
        assert outcome in bridge.log

    bridge.process.terminate()
    systemd.expect("STOPPING=1")
    assert bridge.process.wait(20) == 0
