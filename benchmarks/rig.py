"""Timing whole processes, and the loopback servers that they talk to. Linux only."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GOLDSPAN = Path(sys.executable).with_name("goldspan")


@dataclass
class Timing:
    wall: float
    cpu: float
    megabytes: float


def timed(command: Sequence[str | Path], **popen: Any) -> Timing:
    """Seconds on the clock, seconds of CPU and peak memory of a process that must succeed."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **popen)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}:\n{errors[-3000:]}")
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def serving(command: Sequence[str | Path], port: int, **popen: Any) -> Iterator[int]:
    """The id of a server's process, once it listens."""
    process = subprocess.Popen([*command, f"--port={port}"], stdout=subprocess.DEVNULL, **popen)
    try:
        while not _listening(port):
            if process.poll() is not None:
                sys.exit(f"{command} did not start")
            time.sleep(0.05)
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def cpu_once_idle(pid: int) -> float:
    """A server's seconds of CPU, after it has worked off its backlog."""
    before = -1.0
    while (now := _cpu_of(pid)) - before > 0.15:
        before = now
        time.sleep(2)
    return now


def _cpu_of(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
