"""A dpnp program that forks, or ends with work queued. Its argument names the way."""

import os
import subprocess
import sys
import time
from collections.abc import Callable

import dpnp

numbers = dpnp.arange(1 << 16)


def compute() -> None:
    assert int((numbers + numbers)[21]) == 42


def in_child(body: Callable[[], object]) -> None:
    """The child ends as multiprocessing's do: libsycl's exit handler joins a thread it lacks."""
    sys.stdout.flush()
    child = os.fork()
    if child == 0:
        body()
        sys.stdout.flush()
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def try_to_compute() -> None:
    began = time.process_time()
    try:
        compute()
    except Exception:
        assert time.process_time() - began < 1
        print("refused")


def queue_work() -> None:
    total = numbers + numbers
    for _ in range(30):
        total += numbers


compute()
if sys.argv[1] == "fork":
    in_child(try_to_compute)
    in_child(lambda: None)
    # With a function to run before the exec, Python forks and does not use vfork.
    subprocess.run(["true"], preexec_fn=os.getpid, check=True)
    compute()
queue_work()
print("queued", flush=True)
if sys.argv[1] == "exit":
    sys.exit(0)
