"""Runs programs without freezing Blender.

A job is a generator that yields commands and receives their results. A timer polls the process, so all
Python runs on Blender's own thread. Across a yield, a job holds names and not Blender's objects.
"""

import subprocess
import tempfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Generator, Optional, TypeVar, Union

import bpy

POLL_INTERVAL_SECONDS = 0.1


@dataclass
class ProcessResult:
    status: int
    stdout: str
    stderr: str


T = TypeVar("T")
Command = list[Union[str, Path]]
Job = Generator[Command, ProcessResult, T]


class _Process:
    """Redirects output to files, since a full pipe would block the process between polls."""

    def __init__(self, command: Command) -> None:
        self.stdout, self.stderr = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.popen = subprocess.Popen(command, stdin=subprocess.DEVNULL,
                                      stdout=self.stdout, stderr=self.stderr,
                                      creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0))

    def wait(self) -> ProcessResult:
        def read_text(file: IO[bytes]) -> str:
            with file:
                file.seek(0)
                return file.read().decode("utf-8", "replace")

        return ProcessResult(self.popen.wait(), read_text(self.stdout), read_text(self.stderr))


_queue: deque[Job[None]] = deque()
_process: Optional[_Process] = None  # of the first job


def is_busy() -> bool:
    return bool(_queue)


def submit(job: Job[None]) -> None:
    """Queues `job`. It starts when Blender is idle and the earlier jobs have finished."""
    _queue.append(job)
    if not bpy.app.timers.is_registered(poll):
        bpy.app.timers.register(poll, persistent=True)


def poll() -> Optional[float]:
    """Advances the jobs without blocking. Returns the delay until the next poll, or None when done."""
    while _queue and (_process is None or _process.popen.poll() is not None):
        _advance()
    return POLL_INTERVAL_SECONDS if _queue else None


def wait_for_all() -> None:
    while _queue:
        _advance()


def cancel() -> None:
    global _process
    if _process:
        _process.popen.kill()
        _process.wait()
        _process = None
    while _queue:
        _queue.popleft().close()


def _advance() -> None:
    """Resumes the first job until its next command. A job that returns or raises leaves the queue."""
    global _process
    job, process, _process = _queue.popleft(), _process, None
    try:
        command = job.send(process.wait()) if process else next(job)
        while _process is None:
            try:
                _process = _Process(command)
            except OSError as error:
                command = job.throw(error)
    except StopIteration:
        return
    _queue.appendleft(job)
