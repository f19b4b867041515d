"""The usual hand-made subscriber: a DELETE and an INSERT per message, each committed.

usage: row_at_a_time.py REDIS_PORT MYSQL_PORT DATABASE
"""
import json
import sys
import time

import pymysql
import redis

FIELDS = ("script_id", "script_name", "schedule_time", "schedule_platform", "status")
DELETE = "DELETE FROM script_statuses_redis WHERE script_id = %s"
INSERT = f"""INSERT INTO script_statuses_redis ({','.join(FIELDS)}, exec_time)
  VALUES (%s,%s,%s,%s,%s,%s)"""


def main(redis_port: int, mysql_port: int, database: str) -> None:
    db = pymysql.connect(host="127.0.0.1", port=mysql_port, user="root", database=database)
    feed = redis.Redis(host="127.0.0.1", port=redis_port).pubsub(ignore_subscribe_messages=True)
    feed.subscribe("script_status")
    with db.cursor() as sql:
        for item in feed.listen():  # type: ignore[no-untyped-call]
            event = json.loads(item["data"])
            sql.execute(DELETE, [event["script_id"]])
            db.commit()
            sql.execute(INSERT, [event.get(name) for name in FIELDS] + [time.strftime("%F %T")])
            db.commit()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
