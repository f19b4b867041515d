"""What is lost in a burst, given that Redis cuts off a subscriber that falls behind."""
from functools import partial

from contestants import BATCHED_JS, BRIDGE, Contestant
from heat import play, start_heat
from load import SENTINEL
from machine import peak_megabytes
from meeting import Meeting
from table import Figures, print_table


def measure(meeting: Meeting, contestant: Contestant, stop_mysql: bool) -> Figures:
    recording = meeting.recording()
    with start_heat(contestant, history=True) as heat:
        if stop_mysql:
            heat.track.mysql.stop()
        play(recording, heat.track.redis)
        if stop_mysql:
            heat.track.mysql.start()
            heat.reader.ping(reconnect=True)

        def has_caught_up() -> bool:
            heat.publish(SENTINEL)  # again each time: a subscriber that is cut off misses it
            return heat.shows(SENTINEL)

        heat.wait_for(has_caught_up, f"{contestant.name} to catch up")
        if contestant is BRIDGE:
            heat.verify(recording)
        return {
            "runs lost": recording.load.runs - heat.finished_runs(),
            "peak RSS, MB": peak_megabytes(heat.process.pid),
        }


def race(meeting: Meeting) -> None:
    measures = {
        c.name: partial(measure, meeting, c, stop_mysql=False)
        for c in meeting.among(BRIDGE, BATCHED_JS, history=True)
    }
    if BRIDGE in meeting.entered:
        name = f"{BRIDGE.name}, MySQL stopped during the burst"
        measures[name] = partial(measure, meeting, BRIDGE, stop_mysql=True)
    print_table(
        "Burst",
        f"{meeting.load} ({meeting.load.runs:,} runs), at Redis's default subscriber limit.",
        meeting.medians(measures),
    )
