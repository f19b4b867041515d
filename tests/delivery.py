"""A host that reports with `publish` and `run`, and views of the stream that it reports to."""
import json
import os
import tempfile
from pathlib import Path

from harness import statusbridge
from servers import wait_until

SCHEDULE_TIME = "2026-12-01 10:15:00"
TOO_SLOW = "did not answer in time"


class Reporter:
    """An INI file with no word on MySQL, and an outbox. `redis` adds to or replaces its keys."""

    def __init__(self, site, reporter=None, **redis):
        folder = Path(tempfile.mkdtemp(dir=site.folder))
        self.ini = folder / "reporter.ini"
        self.outbox = folder / f"statusbridge-{os.geteuid()}"
        self.settings = {"redis": {"port": site.redis.port, "channel": site.channel, **redis},
                         "reporter": {"outbox_dir": folder, **(reporter or {})}}
        self.configure()

    def configure(self, **redis):
        self.settings["redis"].update(redis)
        self.ini.write_text("".join(
            f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
            for name, keys in self.settings.items()))

    def command(self, name, *arguments, **options):
        return statusbridge(name, "-c", self.ini, *arguments, **options)

    def publish(self, script_id, status="complete", *more, **options):
        return self.command("publish", script_id, "sales etl", SCHEDULE_TIME, "cron", status,
                            *more, **options)

    def deliver(self, *arguments, **options):
        """Publishes, and returns the warnings. A loaded machine may need a flush to finish."""
        result = self.publish(*arguments, **options)
        if TOO_SLOW in result.stderr:
            result = self.command("flush")
        assert result.returncode == 0 and not self.waiting(), result.stderr
        return result.stderr

    def flush(self):
        result = self.command("flush")
        assert result.returncode == 0 and not self.waiting(), result.stderr
        return result.stdout

    def waiting(self):
        return sorted(self.outbox.glob("*.json"))


def stream(site):
    return f"{site.channel}:stream"


def add(site, message, entry_id="*"):
    text = json.dumps(message) if isinstance(message, dict) else message
    return site.client.xadd(stream(site), {"message": text}, id=entry_id)


def streamed(site):
    """The reports in the stream, oldest first, less retries."""
    reports = [json.loads(fields[b"message"]) for _, fields in site.client.xrange(stream(site))]
    return list({report["report_id"]: report for report in reports}.values())


def settle(site):
    """Returns once all that came by the stream or the channel is applied."""
    site.settle()
    wait_until(lambda: site.client.xlen(stream(site)) == 0, 30, "the stream to be trimmed")


def statuses(site):
    return dict(site.sql("SELECT script_id, status FROM script_statuses_redis"))


def runs(site):
    return site.sql("SELECT script_id, status FROM script_runs ORDER BY script_id, position")


def stream_gaps(site):
    return site.sql("SELECT reason, lost_messages FROM script_gaps WHERE channel = %s",
                    stream(site))
