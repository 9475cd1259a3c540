"""Reads one commit of a git repository, and what git thinks of the working tree. No command here writes anything."""

from __future__ import annotations

import functools
import hashlib
import os
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from shaderlink.diagnostics import UsageError

FOLDER, LINK, SUBMODULE, PROGRAM = "040000", "120000", "160000", "100755"  # The modes of a tree's entries.
# A git hook is run with these set. They would lead every command to the hook's own repository.
_NAMES_A_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# Without these, git may refresh the index, and fetch what a partial clone lacks.
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


class GitError(UsageError):
    """A git command failed."""


class Entry(NamedTuple):
    """One name in a commit."""

    mode: str
    id: str


def _git(folder: str, *words: str, given: bytes = b"", good: tuple[int, ...] = (0,)) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _NAMES_A_REPOSITORY}
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *words]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=environment | _READ_ONLY)
    except FileNotFoundError:
        raise UsageError("diff needs git, which is not on PATH") from None
    if done.returncode not in good:
        raise GitError(f"git {words[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _names_in(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def top_of(folder: str) -> str:
    return os.path.realpath(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))


def _is_the_blob(data: bytes, entry: Entry) -> bool:
    algorithm = "sha1" if len(entry.id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest() == entry.id


class Commit:
    """A commit of the repository whose working tree is at `top`. Paths start there, and have forward slashes."""

    def __init__(self, top: str, revision: str) -> None:
        self.top = top
        try:
            # The name is resolved alone first, because `:/text` would take `^{commit}` as a part of its text.
            named = _git(top, "rev-parse", "--verify", "--end-of-options", revision).decode().strip()
            listing = _git(top, "ls-tree", "-r", "-t", "-z", "--full-tree", f"{named}^{{commit}}")
        except GitError:
            raise GitError(
                f"the repository {top} has no commit '{revision}'; if it is a shallow clone, fetch that commit first"
            ) from None
        self.folders: dict[str, dict[str, Entry]] = {}
        for line in _names_in(listing):
            about, _, path = line.partition("\t")
            (mode, _, object_id), (folder, _, name) = about.split(), path.rpartition("/")
            self.folders.setdefault(folder, {})[name] = Entry(mode, object_id)

    @functools.cached_property
    def tracked_today(self) -> set[str]:
        """The files and submodules in the index."""
        return set(_names_in(_git(self.top, "ls-files", "-z")))

    @functools.cached_property
    def has_links(self) -> bool:
        """Where git makes no symbolic links, as by default on Windows, it writes a file with the link's target."""
        return _git(self.top, "config", "--type=bool", "core.symlinks", good=(0, 1)).strip() != b"false"

    def ignored_among(self, paths: Iterable[str]) -> set[str]:
        """Without --no-index, git refuses a path in a folder that has since become a submodule."""
        given = os.fsencode("".join(f"./{each}\0" for each in paths))
        listing = _git(self.top, "check-ignore", "--no-index", "-z", "--stdin", given=given, good=(0, 1))
        return {each[2:] for each in _names_in(listing)}

    def target_of(self, link: Entry) -> str:
        return os.fsdecode(_git(self.top, "cat-file", "blob", link.id))

    def content(self, path: str, entry: Entry, today: bytes | None) -> bytes:
        """A file as a checkout would write it.

        Most files are the same as `today`, and then no process is needed. A file that differs only by CRLF counts as
        the same, because git lets a working tree have either line ending.
        """
        if today is not None and (
            _is_the_blob(today, entry) or (b"\0" not in today and _is_the_blob(today.replace(b"\r\n", b"\n"), entry))
        ):
            return today
        return _git(self.top, "cat-file", "--filters", f"--path={path}", entry.id)
