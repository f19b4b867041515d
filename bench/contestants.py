"""The subscribers that race, and how each is started."""
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from servers import MySQL, Redis

BASELINES = Path(__file__).resolve().parent / "baselines"
PROGRAM = BASELINES.parent.parent / os.environ.get("BUILD_DIR", "build") / "statusbridge"
DATABASE = "bench"

Command = list[str | Path]


@dataclass(frozen=True)
class Track:
    """What a contestant is given: two servers, an empty database and an empty folder."""

    redis: Redis
    mysql: MySQL
    folder: Path
    history: bool


@dataclass(frozen=True)
class Contestant:
    name: str
    prepare: Callable[[Track], Command]
    keeps_history: bool = True
    most_messages: int = sys.maxsize


def prepare_bridge(track: Track) -> Command:
    config = track.folder / "statusbridge.ini"
    config.write_text(
        f"[redis]\nport = {track.redis.port}\n"
        f"[mysql]\nport = {track.mysql.port}\nuser = root\ndatabase = {DATABASE}\n"
        f"[reporter]\noutbox_dir = {track.folder}\n"
        f"[bridge]\nstate_dir = {track.folder / 'state'}\ntimezone = UTC\n"
        f"history = {'yes' if track.history else 'no'}\n"
    )
    return [PROGRAM, "subscribe", "-c", config]


def baseline(interpreter: str, file: str) -> Callable[[Track], Command]:
    def prepare(track: Track) -> Command:
        with track.mysql.connect(DATABASE) as connection:
            for statement in (BASELINES / "schema.sql").read_text().split(";")[:-1]:
                connection.cursor().execute(statement)
        arguments = [str(track.redis.port), str(track.mysql.port), DATABASE]
        return [interpreter, BASELINES / file, *arguments, *(["history"] if track.history else [])]

    return prepare


BRIDGE = Contestant("statusbridge", prepare_bridge)
BATCHED_JS = Contestant("batched.js", baseline("node", "batched.js"))
BATCHED_PY = Contestant("batched.py", baseline(sys.executable, "batched.py"))
ROW_AT_A_TIME = Contestant(
    "row_at_a_time.py",
    baseline(sys.executable, "row_at_a_time.py"),
    keeps_history=False,
    most_messages=20_000,
)
CONTESTANTS = [BRIDGE, BATCHED_JS, BATCHED_PY, ROW_AT_A_TIME]
