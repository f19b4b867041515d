"""How long a lone message takes from PUBLISH to being visible in SQL."""
import statistics
import time
from dataclasses import replace
from functools import partial

from contestants import BATCHED_JS, BRIDGE, ROW_AT_A_TIME, Contestant
from heat import Disqualified, Heat, start_heat
from load import CHANNEL, Load, Report
from meeting import Meeting
from table import Figures, print_table, with_ratios

MESSAGES = 400
PAUSE_SECONDS = 0.01
LIMIT_SECONDS = 10
MEDIAN = "median, ms"


def milliseconds_until_visible(heat: Heat, report: Report, message: bytes) -> float:
    time.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    heat.publisher.publish(CHANNEL, message)
    while not heat.shows(report):  # with no sleep, which would be as long as what is measured
        if time.perf_counter() - began > LIMIT_SECONDS:
            raise Disqualified(f"{heat.name} did not write a message in {LIMIT_SECONDS} s")
    return (time.perf_counter() - began) * 1000


def measure(load: Load, contestant: Contestant, history: bool) -> Figures:
    with start_heat(contestant, history) as heat:
        times = [milliseconds_until_visible(heat, r, load.encode(r)) for r in load.reports()]
    return {MEDIAN: statistics.median(times), "p99, ms": statistics.quantiles(times, n=100)[-1]}


def race(meeting: Meeting) -> None:
    load = replace(meeting.load, messages=MESSAGES)
    for history in False, True:
        contestants = meeting.among(BRIDGE, BATCHED_JS, ROW_AT_A_TIME, history=history)
        results = meeting.medians({c.name: partial(measure, load, c, history) for c in contestants})
        print_table(
            "Latency with history" if history else "Latency, status only",
            f"{MESSAGES} lone messages, {PAUSE_SECONDS * 1000:.0f} ms apart, each from PUBLISH "
            "until it is visible in SQL. Lower is better.",
            with_ratios(results, MEDIAN, BATCHED_JS.name),
        )
