"""Numbered reports, which show whether any was lost, written twice or written out of order."""
import contextlib
import secrets
import sqlite3
import threading

from servers import wait_until

SCRIPTS = 7


def report(number, **more):
    """A finish with no start, so each time it is applied it adds a run."""
    return {"script_id": f"script {number % SCRIPTS}", "script_name": f"report {number}",
            "status": "complete", "attempt": number, **more}


def written(site):
    return [number for number, in site.sql("SELECT attempt FROM script_runs ORDER BY attempt")]


def gaps(site):
    return site.sql("SELECT reason, lost_messages FROM script_gaps ORDER BY ended_us")


def assert_written_once(site, numbers):
    """History holds just these reports, and each script's row shows the last of them."""
    site.settle()
    assert written(site) == list(numbers)
    latest = {each["script_id"]: each["script_name"] for each in map(report, numbers)}
    assert dict(site.sql("SELECT script_id, script_name FROM script_statuses_redis")) == latest
    assert site.sql("SELECT reason FROM script_rejects") == []


class Reports:
    """Publishes reports 0, 1, 2, ... on a site."""

    def __init__(self, site):
        self.site = site
        self.count = 0

    def publish(self, count=50, channel=None, **more):
        """Returns their numbers."""
        numbers = range(self.count, self.count + count)
        self.site.publish(*(report(number, **more) for number in numbers), channel=channel)
        self.count += count
        return numbers

    @contextlib.contextmanager
    def flowing(self):
        """Publishes all the while, from before the block until after it."""
        done = threading.Event()

        def flow():
            while not done.wait(0.01):
                self.publish(3)

        thread = threading.Thread(target=flow)
        thread.start()
        try:
            self.wait_for_more()
            yield
            self.wait_for_more()
        finally:
            done.set()
            thread.join()

    def wait_for_more(self, count=30):
        goal = self.count + count
        wait_until(lambda: self.count >= goal, what="more reports to be published")

    def wait_until_spooled(self, bridge):
        """Publishes one more, and returns once the bridge's spool holds it."""
        noise = secrets.token_urlsafe(24)
        self.publish(1, padding=noise)
        # Compression leaves such text as it is, but for its ends or a chance match.
        pieces = [noise[4:14].encode(), noise[18:28].encode()]
        with contextlib.closing(sqlite3.connect(bridge.state_dir / "spool.db")) as spool:
            wait_until(lambda: spool.execute(
                "SELECT 1 FROM records WHERE instr(packed, ?) OR instr(packed, ?)",
                pieces).fetchall(), what="the report to be spooled")

    def assert_all_written_once(self):
        assert_written_once(self.site, range(self.count))


def begin(site, **settings):
    """Starts a bridge, and returns it and the site's Reports once the first are in MySQL."""
    bridge = site.bridge(**settings).start()
    reports = Reports(site)
    reports.publish()
    site.settle()
    return bridge, reports
