"""Runs the bridge between a private Redis and MariaDB, publishes reports and shows the tables."""
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pymysql

from servers import LOOPBACK, MySQL, Redis, spawn, terminate, wait_until

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "statusbridge"
CHANNEL = "script_status"
DATABASE = "statusbridge"
# id, name, minutes since it was due, seconds it took, and how it ended.
# The last run is of a new script, so its row shows that every report has arrived.
RUNS = [
    ("10423311", "sales etl", 75, 312, "complete"),
    ("10423312", "用户画像日报", 40, 95, "complete"),
    ("10423313", "export invoices", 30, 4, "failed"),
    ("10423311", "sales etl", 15, 298, "complete"),
    ("10423314", "rebuild search index", 2, 0, None),
]
STATUSES = "SELECT * FROM script_statuses_redis ORDER BY script_id"
HISTORY = """SELECT script_id, status, state, start_time, finish_time, duration_ms
FROM script_runs ORDER BY script_id, position"""


def reports() -> Iterator[dict[str, str]]:
    now = datetime.now().replace(second=0, microsecond=0)
    for script_id, name, minutes_ago, seconds, outcome in RUNS:
        due = now - timedelta(minutes=minutes_ago)
        started = due + timedelta(seconds=2)
        finished = started + timedelta(seconds=seconds)
        script = {
            "script_id": script_id,
            "script_name": name,
            "schedule_time": str(due),
            "schedule_platform": "dolphinscheduler",
        }
        yield {**script, "status": "start", "start_time": str(started)}
        if outcome:
            yield {**script, "status": outcome, "finish_time": str(finished)}


@contextmanager
def running_bridge(folder: Path, redis: Redis, mysql: MySQL) -> Iterator[subprocess.Popen[bytes]]:
    with mysql.connect() as connection:
        connection.cursor().execute(f"CREATE DATABASE {DATABASE}")
    config = folder / "statusbridge.ini"
    config.write_text(
        f"[redis]\nport = {redis.port}\n"
        f"[mysql]\nport = {mysql.port}\nuser = root\ndatabase = {DATABASE}\n"
        f"[bridge]\nstate_dir = {folder / 'state'}\n"
    )
    # An override left in the environment could point the bridge at real servers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STATUSBRIDGE_")}
    bridge = spawn([PROGRAM, "subscribe", "-c", config], env=environment)
    try:
        client = redis.client()
        wait_until(lambda: client.pubsub_numsub(CHANNEL)[0][1], what="the bridge to subscribe")
        yield bridge
    finally:
        terminate(bridge)


def all_scripts_arrived(mysql: MySQL) -> bool:
    with mysql.connect(DATABASE) as connection, connection.cursor() as cursor:
        try:
            cursor.execute(STATUSES)
        except pymysql.ProgrammingError:  # the bridge is still creating its tables
            return False
        return len(cursor.fetchall()) == len({script_id for script_id, *_ in RUNS})


def query_command(mysql: MySQL, query: str) -> list[str]:
    return [
        "mariadb" if shutil.which("mariadb") else "mysql",
        "--no-defaults", "--default-character-set=utf8mb4", "--table",
        "-h", LOOPBACK, "-P", str(mysql.port), "-u", "root", DATABASE, "-e", query,
    ]


def publish_reports(redis: Redis) -> None:
    print(f"\nPublishing on {CHANNEL}:", flush=True)
    for report in reports():
        message = json.dumps(report, ensure_ascii=False)
        print(message, flush=True)
        redis.client().publish(CHANNEL, message)


def show_tables(mysql: MySQL) -> None:
    for title, query in [
        ("script_statuses_redis, one row per script", STATUSES),
        ("script_runs, one row per run", HISTORY),
    ]:
        print(f"\n{title}:", flush=True)
        subprocess.run(query_command(mysql, query), check=True)


def invite(redis: Redis, mysql: MySQL) -> None:
    report = json.dumps({"script_id": "mine", "script_name": "my script", "status": "start"})
    print(
        "\nThe bridge is still running. In another terminal, publish and query:\n",
        f"  redis-cli -p {redis.port} PUBLISH {CHANNEL} {shlex.quote(report)}",
        f"  {shlex.join(query_command(mysql, STATUSES))}",
        "\nCtrl-C stops everything and removes its files.",
        sep="\n",
    )


def main() -> None:
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda *_: sys.exit())
    with (
        tempfile.TemporaryDirectory(prefix="statusbridge-demo-") as folder,
        Redis(Path(folder, "redis")) as redis,
        MySQL(Path(folder, "mysql")) as mysql,
        running_bridge(Path(folder), redis, mysql) as bridge,
    ):
        publish_reports(redis)
        wait_until(lambda: all_scripts_arrived(mysql), what="the reports to reach MySQL")
        show_tables(mysql)
        if sys.stdin.isatty() and sys.stdout.isatty():
            invite(redis, mysql)
            sys.exit(bridge.wait())


if __name__ == "__main__":
    main()
