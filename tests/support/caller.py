"""Starts programs through a launcher, as a shell does, and checks what it sees of them.

Usage: caller.py CASE LAUNCHER...
Every wait is for an event. A launcher that loses one makes the case fail at its time limit.
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time

LAUNCHER = sys.argv[2:]
WARNING = b"the layer never loaded"
groups = []


def python(code):
    return [sys.executable, "-uSc", "import os, signal, sys\n" + code]


def start(command, **options):
    """Starts a job in a process group of its own, with a pipe for each stream."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    defaults = {**streams, "preexec_fn": os.setpgrp, "bufsize": 0}
    job = subprocess.Popen(LAUNCHER + command, **{**defaults, **options})
    groups.append(job.pid)
    return job


def expect(found, wanted):
    assert found == wanted, f"found {found!r}, wanted {wanted!r}"


def await_true(condition):
    while not condition():
        time.sleep(0.005)


def is_stopped(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "T"


def stop_signal(job):
    return os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1])


def become_subreaper():
    expect(ctypes.CDLL(None).prctl(36, ctypes.c_ulong(1)), 0)  # PR_SET_CHILD_SUBREAPER


def same_process():
    job = start(["sh", "-c", "echo $$ $PPID"])
    expect(job.stdout.read().split(), [b"%d" % job.pid, b"%d" % os.getpid()])


def no_children():
    code = "try: os.waitpid(-1, os.WNOHANG)\nexcept ChildProcessError: print('none')"
    for prepare in os.setpgrp, become_subreaper:
        out, err = start(python(code), preexec_fn=prepare).communicate()
        expect((out, WARNING in err), (b"none\n", True))


def still_subreaper():
    code = "os.system('true &'); os.wait(); print('adopted')"
    expect(start(python(code), preexec_fn=become_subreaper).stdout.read(), b"adopted\n")


def inherited_state():
    for closed in [], [0], [1], [2], [0, 1, 2]:
        for child_action in signal.SIG_DFL, signal.SIG_IGN:

            def prepare():
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
                signal.signal(signal.SIGCHLD, child_action)
                signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGCHLD, signal.SIGUSR1])
                for stream in closed:
                    os.close(stream)

            def state(launcher):
                reader, writer = os.pipe()
                # Signals 32 and 33 are the C library's own. It resets one for a sanitizer's thread.
                code = (
                    "files = os.listdir('/proc/self/fd')\n"
                    "signals = [(line[:6], hex(int(line[7:], 16) & ~(3 << 31)))\n"
                    "           for line in open('/proc/self/status')\n"
                    "           if line[:6] in 'SigPnd ShdPnd SigBlk SigIgn'.split()]\n"
                    f"os.write({writer}, repr((files, signals)).encode())"
                )
                job = subprocess.Popen(
                    launcher + python(code), preexec_fn=prepare, pass_fds=[writer]
                )
                os.close(writer)
                with open(reader) as pipe:
                    text = pipe.read()
                job.wait()
                return text

            bare = state([])
            assert "SigBlk" in bare
            expect(state(LAUNCHER), bare)


def signals_arrive_once():
    # Real-time signals queue, so a second copy cannot merge with the first. The lowest number is
    # taken first, so the last signal comes after every copy of the others.
    counted, last = signal.SIGRTMIN, signal.SIGRTMIN + 1
    for prologue in "", "os.setpgrp()\n":
        job = start(python(
            f"{prologue}both = [{counted:d}, {last:d}]\n"
            "signal.pthread_sigmask(signal.SIG_BLOCK, both); print('ready'); count = 0\n"
            "while signal.sigwait(both) == both[0]: count += 1\n"
            "print(count)"))
        job.stdout.readline()
        for _ in range(10):
            os.killpg(job.pid, counted)
            os.kill(job.pid, counted)
        os.kill(job.pid, last)
        expect(job.stdout.read(), b"20\n")


def stopped_from_outside():
    for stop in signal.SIGSTOP, signal.SIGTSTP:
        job = start(["sh", "-c", "echo $$; exec cat"])
        program = int(job.stdout.readline())
        for send_stop in os.kill, os.killpg:
            for send_continue in os.kill, os.killpg:
                send_stop(job.pid, stop)
                expect(stop_signal(job), stop)
                await_true(lambda: is_stopped(program))
                send_continue(job.pid, signal.SIGCONT)
                job.stdin.write(b"runs\n")
                expect(job.stdout.readline(), b"runs\n")


def stops_itself():
    for continue_program in False, True:
        job = start(["sh", "-c", "echo $$; kill -STOP $$; exit 7"])
        program = int(job.stdout.readline())
        expect(stop_signal(job), signal.SIGSTOP)
        os.kill(program if continue_program else job.pid, signal.SIGCONT)
        expect(job.wait(), 7)


def closed_streams():
    for closed in [], [0], [1], [2], [0, 1], [0, 2], [1, 2]:

        def prepare():
            os.setpgrp()
            for stream in closed:
                os.close(stream)

        reader, writer = os.pipe()
        code = f"os.closerange(0, {writer + 1}); signal.pause()"
        job = start(python(code), preexec_fn=prepare, pass_fds=[writer])
        os.close(writer)
        expect((job.stdout.read(), job.stderr.read(), os.read(reader, 1)), (b"", b"", b""))
        os.close(reader)
        try:
            while True:
                job.stdin.write(bytes(4096))
        except BrokenPipeError:
            expect(job.poll(), None)


def warning_reaches_every_stream():
    # The shell has standard error under another number while it waits for sleep.
    assert WARNING in start(["sh", "-c", "sleep 0.3 2>/dev/null; true"]).stderr.read()

    controller, terminal = os.openpty()
    start(["true"], stderr=terminal)
    os.close(terminal)
    with open(controller, "rb") as screen:
        assert WARNING in screen.readline()

    with tempfile.TemporaryFile() as file:
        start(["true"], stderr=file)
        await_true(lambda: WARNING in os.pread(file.fileno(), 4096, 0))


def nothing_left_behind():
    become_subreaper()  # So that whatever the launcher leaves becomes a child of this process.
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "TMPDIR": folder}
        start(["true"], env=environment)
        start(["/no/such/program"], env=environment)
        loaded = 'echo loaded >>"$CLPULSE_REPORT_FILE"; exec 2>&-; echo; exec cat'
        job = start(["sh", "-c", loaded], env=environment)
        job.stdout.readline()
        if "--check" not in LAUNCHER:  # That keeps the stream for its findings.
            job.stderr.read()
        assert os.listdir(folder), "the file must last as long as the program"
        os.killpg(job.pid, signal.SIGTERM)
        try:
            while True:
                os.wait()
        except ChildProcessError:
            expect(os.listdir(folder), [])


def time_out(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, time_out)
signal.signal(signal.SIGTSTP, signal.SIG_DFL)  # A shell may have started the tests with it ignored.
signal.alarm(120)
try:
    globals()[sys.argv[1]]()
finally:
    for group in groups:
        try:
            os.killpg(group, signal.SIGKILL)
        except ProcessLookupError:
            pass
