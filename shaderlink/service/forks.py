"""Frees, in a forked child, Python's own locks that other threads held at the fork.

Only the thread that forks lives on in the child, so a lock that another held would never be released. Making the fork
wait for those threads is no cure: one may be in a compile of minutes, or be waiting for the thread that forks.
"""

from __future__ import annotations

import functools
import importlib
import sys
import threading


def _forget_unfinished_imports() -> None:
    """Forget each module that another thread was importing. It is half made and locked, so it must be imported anew."""
    locks = getattr(importlib.import_module("importlib._bootstrap"), "_module_locks", {})
    for name, reference in list(locks.items()):
        if (lock := reference()) and lock.owner != threading.get_ident():
            del locks[name]
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


def _unlock_cached_properties() -> None:
    """In Python 3.11 a `cached_property` has one lock for all the instances of its class."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("shaderlink.") and module]
    for owner in (each for module in modules for each in vars(module).values() if isinstance(each, type)):
        for member in vars(owner).values():
            if isinstance(member, functools.cached_property) and hasattr(member, "lock"):
                member.lock = threading.RLock()


def free_inherited_locks() -> None:
    _forget_unfinished_imports()
    _unlock_cached_properties()
