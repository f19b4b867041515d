"""Neither a command nor its caller can tell that `statusbridge run` is between them."""
import os
import random
import select
import signal
import subprocess

import pytest
from servers import wait_until
from wrapped import PATIENCE, Wrapper, finish, process_state, python, sh

with_and_without_timeout = pytest.mark.parametrize("options", [[], ["--timeout", "1m"]],
                                                   ids=["plain", "timeout"])


@pytest.fixture
def wrapper(site):
    with Wrapper(site) as wrapper:
        yield wrapper


def read(pipe):
    """Whatever comes next."""
    assert select.select([pipe], [], [], PATIENCE)[0], "nothing came"
    return os.read(pipe.fileno(), 4096)


def redirected(redirections):
    return [*sh(f'exec "$@" {redirections}'), "sh"]


def prepared(script):
    return python(f"import os, sys; from signal import *\n{script}\n"
                  "os.execvp(sys.argv[1], sys.argv[1:])")


def test_any_bytes_pass_through_at_volume(wrapper):
    data = random.Random(1).randbytes(20_000_000)
    assert wrapper.run(["tee", "/dev/stderr"], input=data) == (0, data, data)


def test_output_passes_without_waiting_for_a_line_end(wrapper):
    process = wrapper.start(sh("printf out; printf err >&2; read line"))
    assert (read(process.stdout), read(process.stderr)) == (b"out", b"err")
    assert finish(process, b"\n") == (0, b"", b"")


def test_input_that_the_command_leaves_is_still_there(wrapper):
    caller = [*sh('"$@"; echo rest; cat'), "sh"]
    assert wrapper.run(sh("read line; echo $line"), caller=caller, input=b"1\n2\n") == (
        0, b"1\nrest\n2\n", b"")


def test_streams_that_were_one_file_keep_their_order(wrapper):
    command = sh("[ /dev/stdout -ef /dev/stderr ] && for n in $(seq 500); do "
                 "echo out $n; echo err $n >&2; done")
    expected = "".join(f"out {n}\nerr {n}\n" for n in range(1, 501)).encode()
    assert wrapper.run(command, stderr=subprocess.STDOUT) == (0, expected, None)
    assert wrapper.run(command, caller=redirected(">log 2>&1")) == (0, b"", b"")
    assert (wrapper.folder / "log").read_bytes() == expected


def test_a_slow_reader_holds_up_no_report_and_loses_nothing(wrapper):
    process = wrapper.start(sh("head -c 100000 /dev/zero; echo done >&2"),
                            caller=prepared("os.set_blocking(1, False)"))
    assert read(process.stderr) == b"done\n"
    wait_until(lambda: "complete" in [report["status"] for report in wrapper.reports()])
    assert finish(process) == (0, bytes(100_000), b"")


def test_the_stored_output_is_the_end_though_the_reader_is_slow(wrapper):
    process = wrapper.start(sh("head -c 70000 /dev/zero; sleep 0.2; echo the end; exit 1"))
    [report] = wait_until(lambda: [r for r in wrapper.reports() if r["status"] == "failed"])
    assert report["output"].endswith("the end\n")
    assert finish(process) == (1, bytes(70_000) + b"the end\n", b"")


def test_a_closed_pipe_ends_a_writer(wrapper):
    process = wrapper.start(["yes"])
    read(process.stdout)
    process.stdout.close()
    assert process.wait(PATIENCE) == 128 + signal.SIGPIPE
    assert process.stderr.read() == b""
    assert wrapper.outcome() == ("failed", 141)


def test_a_closed_pipe_is_an_error_to_a_writer_that_ignores_the_signal(wrapper):
    process = wrapper.start(sh("trap '' PIPE; while echo y 2>&-; do :; done; exit 7"))
    read(process.stdout)
    process.stdout.close()
    assert process.wait(PATIENCE) == 7


@pytest.mark.parametrize("command, status", [("true", 0), ("echo", 141)])
def test_a_pipe_that_was_closed_from_the_start(wrapper, command, status):
    caller = prepared("reader, writer = os.pipe(); os.dup2(writer, 1); signal(SIGPIPE, SIG_DFL)")
    assert wrapper.run([command], caller=caller) == (status, b"", b"")


def test_output_that_cannot_be_written_is_a_failure(wrapper):
    status, _, errors = wrapper.run(["echo", "lost"], caller=redirected(">/dev/full"))
    assert status == 1 and b"No space left" in errors
    assert wrapper.outcome() == ("failed", 1)


@with_and_without_timeout
@pytest.mark.parametrize("redirections, expected", [
    ("", "0 1 2"), ("7</dev/null", "0 1 2 7"), ("<&-", "1 2"), (">&-", "0 2"), ("2>&-", "0 1"),
    ("<&- >&- 2>&-", "")])
def test_the_command_has_just_the_callers_descriptors(wrapper, options, redirections, expected):
    command = python("import os\n"
                     "fds = [str(n) for n in range(256) if os.path.exists(f'/proc/self/fd/{n}')]\n"
                     "with open('fds', 'w') as file: file.write(' '.join(fds))")
    assert wrapper.run(command, *options, caller=redirected(redirections)) == (0, b"", b"")
    assert (wrapper.folder / "fds").read_text() == expected
    assert wrapper.outcome() == ("complete", 0)


@pytest.mark.parametrize("preparation", [
    "signal(SIGPIPE, SIG_DFL); signal(SIGXFSZ, SIG_DFL)",
    "for number in SIGHUP, SIGINT, SIGCHLD, SIGTTOU: signal(number, SIG_IGN)",
    "pthread_sigmask(SIG_BLOCK, [SIGTERM, SIGCHLD, SIGWINCH])"], ids=["none", "ignored", "blocked"])
def test_the_command_has_just_the_callers_signal_settings(wrapper, preparation):
    command, caller = ["grep", "^Sig[BI]", "/proc/self/status"], prepared(preparation)
    assert wrapper.run(command, caller=caller) == finish(wrapper.spawn([*caller, *command]))


def test_the_command_has_just_the_callers_environment(wrapper):
    assert wrapper.run(["env"]) == finish(wrapper.spawn(["env"]))


@with_and_without_timeout
def test_signals_are_forwarded(wrapper, options):
    names = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"]
    process = wrapper.start(python(
        "import os; from signal import *\n"
        "pthread_sigmask(SIG_BLOCK, valid_signals()); os.write(1, b'ready')\n"
        f"for _ in {names}: os.write(1, sigwait(valid_signals()).name.encode())"), *options)
    assert read(process.stdout) == b"ready"
    for name in names:
        process.send_signal(signal.Signals[name])
        assert read(process.stdout) == name.encode()
    assert finish(process) == (0, b"", b"")


@with_and_without_timeout
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_terminated_run_is_reported(wrapper, options, kill):
    process = wrapper.start(sh("echo; exec cat"), *options)
    read(process.stdout)
    kill(process.pid, signal.SIGTERM)
    assert process.wait(PATIENCE) == 143
    assert wrapper.outcome() == ("failed", 143)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 2", 2), ("exit 255", 255),
                                            ("kill -KILL $$", 137), ("kill -USR1 $$", 138)])
def test_the_exit_status_is_the_commands(wrapper, script, status):
    assert wrapper.run(sh(script)) == (status, b"", b"")


@pytest.mark.parametrize("name, status", [("./missing", 127), ("no-such-program", 127), ("", 127),
                                          ("./plain", 126), ("/", 126)])
def test_a_command_that_cannot_start(wrapper, name, status):
    (wrapper.folder / "plain").touch()
    actual, output, errors = wrapper.run([name])
    assert (actual, output) == (status, b"")
    [line] = errors.decode().splitlines()
    assert line.startswith(f"statusbridge: cannot run {name}: ")
    assert wrapper.outcome() == ("failed", status)


def test_a_script_without_a_first_line_runs_as_in_a_shell(wrapper):
    (wrapper.folder / "script").write_text("echo $1")
    (wrapper.folder / "script").chmod(0o755)
    assert wrapper.run(["./script", "hello"]) == (0, b"hello\n", b"")


@pytest.mark.parametrize("separator", [["--"], []], ids=["separated", "bare"])
@pytest.mark.parametrize("arguments", [["--"], ["a", "--", "b"], ["-c", "x", "--id", "y", "--help"],
                                       ["", "two words", "*", "\udcff€"]])
def test_words_after_the_command_are_its_own(wrapper, separator, arguments):
    expected = b"".join(os.fsencode(f"[{word}]") for word in arguments)
    assert wrapper.run(None, *separator, "printf", "[%s]", *arguments) == (0, expected, b"")


@with_and_without_timeout
def test_a_background_child_neither_holds_it_up_nor_dies(wrapper, options):
    process = wrapper.start(sh("exec 3<&0; (read line <&3; echo late; echo too >&2) & echo early"),
                            *options)
    assert process.wait(PATIENCE) == 0
    assert wrapper.outcome() == ("complete", 0)
    assert finish(process, b"\n") == (0, b"early\nlate\n", b"too\n")


def test_a_background_child_that_never_stops_writing_does_not_hold_it_up(wrapper):
    process = wrapper.start(sh("yes & sleep 0.1"))
    while process.poll() is None:
        read(process.stdout)
    assert process.returncode == 0
    process.stdout.close()
    assert read(process.stderr) == b""  # its end: the child has ended of the closed pipe


def test_only_a_timeout_makes_a_process_group(wrapper):
    command = python("import os; print(os.getpid(), os.getpgrp(), os.getppid())")
    _, group, parent = wrapper.run(command)[1].split()
    assert group == parent
    pid, group, _ = wrapper.run(command, "--timeout", "1m")[1].split()
    assert group == pid


def test_a_timeout_sends_term_to_the_whole_group(wrapper):
    script = "(trap 'sleep 0.1; echo tidied; exit' TERM; sleep 60 & wait) & kill -STOP $$"
    assert wrapper.run(sh(script), "--timeout", "1s", "--kill-after", "1m") == (
        124, b"tidied\n", b"")
    assert wrapper.outcome() == ("timeout", 124)


@pytest.mark.parametrize("leader", ["wait", "trap - TERM; wait"], ids=["stays", "goes"])
def test_a_timeout_kills_what_ignores_term(wrapper, leader):
    status, pid, _ = wrapper.run(sh(f"trap '' TERM; sleep 60 & echo $!; {leader}"),
                                 "--timeout", "700ms", "--kill-after", "100ms")
    assert status == 124
    wait_until(lambda: process_state(int(pid)) is None, what="the child's end")


def test_a_timeout_ends_a_run_whose_reader_has_stalled(wrapper):
    assert wrapper.start(["yes"], "--timeout", "200ms").wait(PATIENCE) == 124
    assert wrapper.outcome() == ("timeout", 124)
