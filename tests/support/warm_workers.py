"""Workers that go from one build to the next, as those of `watch` and the server do.

Starting its workers is most of the time of a small build, and the tests make thousands of those.
"""

import contextlib
import functools
import threading
from unittest import mock

from shaderlink.run.pool import Pool


class _LastingPool(Pool):
    """Its workers end by themselves when the tests' process closes their pipes."""

    def stop(self):
        pass

    def kill(self):
        super().kill()
        self.retire_workers()


_pool_of_size = functools.cache(_LastingPool)


def warm_workers(root):
    """A context for builds in this process.

    A tree with Python code gets new workers, since a worker imports that once. So does a build beside another one.
    """
    if any(root.rglob("*.py")) or threading.current_thread() is not threading.main_thread():
        return contextlib.nullcontext()
    return mock.patch("shaderlink.run.runner.Pool", _pool_of_size)
