"""`tenfold serve` in a process of its own, on a port that the system picks."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(*words, python=(), **options):
    """The process, and its `address`. It must end cleanly on SIGTERM."""
    command = [sys.executable, *python, "-m", "tenfold", "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.greeting = process.stdout.readline()
            assert process.greeting.startswith("Serving"), process.greeting
            process.address = process.greeting.split()[-1]
            yield process
            process.terminate()
            assert process.wait(60) == 0
            assert process.stdout.read() == ""
        finally:
            process.terminate()
