"""A value that is computed once."""

import sys

import pytest

from support.tree import run

FORK_DURING_THE_WORK = """
import os, signal, threading
from shaderlink.once import once
parent, has_begun = os.getpid(), threading.Event()

@once
def value():
    if os.getpid() == parent:
        has_begun.set()
        threading.Event().wait()
    return 7

threading.Thread(target=value, daemon=True).start()
has_begun.wait()
if not os.fork():
    signal.alarm(5)
    os._exit(value())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_does_not_wait_for_a_thread_of_its_parent():
    assert run(sys.executable, "-c", FORK_DURING_THE_WORK).stdout == "7\n"


@pytest.mark.parametrize(("module", "function"), [("run.tool", "own_code"), ("keys.scheme", "deciding_code")])
def test_threads_that_ask_for_a_digest_of_our_code_together_read_it_once(module, function):
    """A build with a shared cache starts 64 threads, and each needs these digests first."""
    script = f"""
import sys, threading
from shaderlink.{module} import {function}
reads, together = [], threading.Barrier(16)
sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith("scheme.py") and reads.append(args))
threads = [threading.Thread(target=lambda: (together.wait(), {function}())) for _ in range(16)]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
print(len(reads))
"""
    assert run(sys.executable, "-c", script).stdout == "1\n"
