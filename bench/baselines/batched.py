"""A tuned Python subscriber (redis-py on hiredis, mysqlclient): up to 20,000 messages a commit.

It keeps nothing on disk. usage: batched.py REDIS_PORT MYSQL_PORT DATABASE [history]
"""
import json
import sys
import time
from typing import Any

import MySQLdb
import redis

STATUS = """INSERT INTO script_statuses_redis VALUES (%s,%s,%s,%s,%s,%s) ON DUPLICATE KEY UPDATE
  script_name=VALUES(script_name), schedule_time=VALUES(schedule_time),
  schedule_platform=VALUES(schedule_platform), status=VALUES(status), exec_time=VALUES(exec_time)"""
RUNS = """INSERT INTO script_runs VALUES (%s,%s,%s,%s,%s,%s,%s) ON DUPLICATE KEY UPDATE
  status=VALUES(status), start_time=COALESCE(VALUES(start_time), start_time),
  finish_time=VALUES(finish_time)"""


def main(redis_port: int, mysql_port: int, database: str, history: bool) -> None:
    db = MySQLdb.connect(  # type: ignore[no-untyped-call]
        host="127.0.0.1", port=mysql_port, user="root", database=database, charset="utf8mb4"
    )
    feed: Any = redis.Connection(host="127.0.0.1", port=redis_port)
    feed.send_command("SUBSCRIBE", "script_status")
    feed.read_response()
    sql = db.cursor()
    while True:
        latest: dict[str, dict[str, str]] = {}
        runs: dict[tuple[str, str], tuple[str | None, ...]] = {}
        for _ in range(20000):
            e = json.loads(feed.read_response()[2])
            latest[e["script_id"]] = e
            if history:
                key = e["script_id"], e["schedule_time"]
                start = e.get("start_time") or (runs[key][5] if key in runs else None)
                runs[key] = (*key, e["script_name"], e["schedule_platform"], e["status"],
                             start, e.get("finish_time"))
            if not feed.can_read(0):
                break
        now = time.strftime("%F %T")
        sql.executemany(STATUS, [
            (e["script_id"], e["script_name"], e["schedule_time"], e["schedule_platform"],
             e["status"], now)
            for e in latest.values()
        ])
        sql.executemany(RUNS, list(runs.values()))
        db.commit()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], history=len(sys.argv) > 4)
