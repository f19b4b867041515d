"""What reporting costs the command that is reported."""
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial

from contestants import BASELINES, BRIDGE, PROGRAM, Command
from heat import Disqualified, Heat, start_heat
from meeting import Meeting
from machine import peak_megabytes
from table import Figures, print_table, with_ratios

CALLS = 30
GIGABYTE = 1 << 30
PYTHON = "Python publisher twice"
ARGUMENTS = ["etl", "sales etl", "2026-12-01 10:15:00", "cron"]
EDGES = [["start", "start_time"], ["complete", "finish_time"]]


def program(heat: Heat, command: str) -> Command:
    return [PROGRAM, command, "-c", heat.track.folder / "statusbridge.ini"]


def time_calls(commands: Sequence[Command]) -> Figures:
    def once() -> float:
        began = time.perf_counter()
        for command in commands:
            if complaint := subprocess.run(command, capture_output=True, check=True).stderr:
                raise Disqualified(complaint.decode())
        return (time.perf_counter() - began) * 1000

    return {"ms": statistics.median(once() for _ in range(CALLS))}


def time_pipe(prefix: Command) -> Figures:
    """`head /dev/zero | PREFIX cat | wc`, with the memory of the middle process at the end."""
    pipe = subprocess.PIPE
    began = time.perf_counter()
    with (
        subprocess.Popen([*prefix, "cat"], stdin=pipe, stdout=pipe) as middle,
        subprocess.Popen(["wc", "-c"], stdin=middle.stdout, stdout=pipe) as counter,
    ):
        subprocess.run(["head", "-c", str(GIGABYTE), "/dev/zero"], stdout=middle.stdin, check=True)
        memory = peak_megabytes(middle.pid)
        assert middle.stdin
        middle.stdin.close()
        if (count := int(counter.communicate()[0])) != GIGABYTE:
            raise Disqualified(f"{count:,} bytes came through")
    return {"seconds": time.perf_counter() - began, "peak RSS, MB": memory}


def race(meeting: Meeting) -> None:
    with start_heat(BRIDGE, history=True) as heat:
        run = [*program(heat, "run"), "--id", "wrapped", "--"]
        python: Command = [sys.executable, BASELINES / "publisher.py", str(heat.track.redis.port)]
        calls = {
            "statusbridge run": [[*run, "true"]],
            "statusbridge publish twice": [[*program(heat, "publish"), *ARGUMENTS, *edge]
                                           for edge in EDGES],
            PYTHON: [[*python, *ARGUMENTS, *EDGES[0]], ["true"], [*python, *ARGUMENTS, *EDGES[1]]],
        }
        timed = meeting.medians({name: partial(time_calls, c) for name, c in calls.items()})
        piped = meeting.medians({"statusbridge run -- cat": partial(time_pipe, run),
                                 "cat": partial(time_pipe, [])})
        expected = [(meeting.rounds * (CALLS + 1),)]
        heat.wait_for(lambda: expected == heat.query(
            "SELECT COUNT(*) FROM script_runs WHERE script_id = 'wrapped' AND exit_code = 0"
        ), "every wrapped run")
    print_table("Reporting a command", f"Start and finish of `true`, the median of {CALLS} calls.",
                with_ratios(timed, "ms", PYTHON))
    print_table("Passing output on", "1 GiB from `head` to `wc`.",
                with_ratios(piped, "seconds", "cat"))
