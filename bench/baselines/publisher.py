"""The usual hand-made publisher, which a shell script calls before and after each step.

usage: publisher.py REDIS_PORT ID NAME SCHEDULE_TIME PLATFORM STATUS TIME_KEY
"""
import json
import sys
import time

import redis

FIELDS = ("script_id", "script_name", "schedule_time", "schedule_platform", "status")

event = {**dict(zip(FIELDS, sys.argv[2:])), sys.argv[7]: time.strftime("%F %T")}
redis.Redis(host="127.0.0.1", port=int(sys.argv[1])).publish("script_status", json.dumps(event))
