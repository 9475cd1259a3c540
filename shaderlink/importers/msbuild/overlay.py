"""Lets MSBuild on Linux and macOS find the files that it would find on Windows, without touching the project's folders.

A project may say `Common.props` for `common.props`, or import a file of a tool that only Windows has. MSBuild has no
switch to accept either. So it is given the project below a symbolic link to `/`. To add a name to a folder, each link
on the way there is replaced by a real folder of links to the same entries.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path


def _entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _spelling(folder: str, name: str) -> str:
    """The folder's entry that differs from `name` only in letter case. If there is not exactly one, `name` itself."""
    if os.path.exists(os.path.join(folder, name)):
        return name
    matches = [each for each in _entries(folder) if each.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else name


def as_on_disk(path: str) -> str:
    """An absolute path in the letter case of the files, as far as they exist."""
    found, *names = Path(os.path.normpath(path)).parts
    for name in names:
        found = os.path.join(found, _spelling(found, name))
    return found


class Overlay:
    """The file system as MSBuild is to see it. On Windows that is the real one."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._root = ""
        if sys.platform != "win32":
            os.symlink("/", root := os.path.join(scratch, "root"))
            self._root = root

    def seen_path(self, real_path: str) -> str:
        return self._root + real_path

    def with_real_paths(self, text: str) -> str:
        # `%(Directory)` is a path without its first slash.
        return text.replace(f"{self._root[1:]}/", "").replace(self._root, "") if self._root else text

    def _make_writable(self, folder: str, name: str) -> None:
        """If `folder` is a link, replaces it by a real folder that has a link to each entry of the original."""
        if os.path.islink(folder):
            target = os.path.realpath(folder)
            os.unlink(folder)
            os.mkdir(folder)
            # `name` is added by itself, because a folder that we may not list can still be passed through.
            for each in {*_entries(target), name}:
                if os.path.exists(entry := os.path.join(target, each)) and entry != self._scratch:
                    os.symlink(entry, os.path.join(folder, each))
        elif not os.path.exists(folder):
            os.mkdir(folder)

    def _prepare_path(self, path: str) -> bool:
        """Makes each folder on the path writable, and adds a link for each name that is in another letter case on disk.

        Returns False if the path is outside the overlay, or leads through a file.
        """
        if not os.path.normpath(path).startswith(self._scratch + os.sep):
            return False
        folder = self._scratch
        for name in Path(os.path.relpath(path, folder)).parts:
            if os.path.isfile(folder):
                return False
            self._make_writable(folder, name)
            if (spelling := _spelling(folder, name)) != name:
                os.symlink(spelling, os.path.join(folder, name))
            folder = os.path.join(folder, name)
        return True

    def add_spelling(self, path: str) -> bool:
        """Makes a path exist that differs from a real one only in letter case. Returns whether that was needed."""
        path = os.path.normpath(path)
        return not os.path.exists(path) and os.path.exists(as_on_disk(path)) and self._prepare_path(path)

    def replace(self, path: str, content: bytes) -> None:
        """Gives a file other content for MSBuild. Only a link of the overlay is replaced, never a user's file."""
        if self._prepare_path(path := os.path.normpath(path)) and os.path.islink(path):
            os.unlink(path)
            Path(path).write_bytes(content)

    def add_empty_project(self, path: str) -> bool:
        """Creates an empty project at `path`. Returns False if the path is outside the overlay, or already exists."""
        try:
            if os.path.lexists(path := os.path.normpath(path)) or not self._prepare_path(path):
                return False
            with open(path, "x", encoding="utf-8") as file:
                file.write("<Project />")
        except OSError:
            return False
        return True
