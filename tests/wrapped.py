"""Commands under `statusbridge run`, for the tests of what it reports and of what it hides."""
import contextlib
import json
import subprocess
import sys
from pathlib import Path

from harness import PROGRAM, assert_no_sanitizer_report
from servers import spawn

PATIENCE = 20
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def sh(script):
    return ["sh", "-c", script]


def python(script):
    return [sys.executable, "-ISuc", script]


def process_state(pid):
    """Linux's letter for it, such as T for stopped; None once it has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        return None if state in "ZX" else state


class Wrapper(contextlib.ExitStack):
    """Runs commands as the script `job`, in the site's folder. Its bridge is not started."""

    def __init__(self, site):
        super().__init__()
        self.site, self.folder = site, site.folder
        self.bridge = site.bridge(redis={"stream": f"{site.channel}:stream"},
                                  reporter={"outbox_dir": self.folder})

    def words(self, command, *options):
        return [str(PROGRAM), "run", "-c", str(self.bridge.ini), "--id", "job", *options,
                *(["--", *command] if command else [])]

    def spawn(self, words, **popen):
        process = self.enter_context(spawn(words, **{"cwd": self.folder, **PIPES, **popen}))
        self.callback(process.kill)
        return process

    def start(self, command, *options, caller=(), **popen):
        """`caller` is a command that prepares something and then executes its arguments."""
        return self.spawn([*caller, *self.words(command, *options)], **popen)

    def run(self, command, *options, input=None, **popen):
        return finish(self.start(command, *options, **popen), input)

    def reports(self):
        """What is in the stream."""
        entries = self.site.client.xrange(f"{self.site.channel}:stream")
        return [json.loads(fields[b"message"]) for _, fields in entries]

    def outcome(self):
        """The last report's status and exit code, even if Redis was too slow to take it at once."""
        assert self.bridge.command("flush").returncode == 0
        last = [report for report in self.reports() if "exit_code" in report][-1]
        return last["status"], last["exit_code"]


def finish(process, input=None):
    """Returns the exit status, the output and the errors."""
    output, errors = process.communicate(input, timeout=PATIENCE)
    assert_no_sanitizer_report((errors or b"").decode(errors="replace"))
    return process.returncode, output, errors
