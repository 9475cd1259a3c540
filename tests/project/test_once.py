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
