"""The file system as it was at a revision, in a scratch folder.

The scratch folder *mirrors* the whole file system: `/home/a/x.h` is at `SCRATCH/home/a/x.h`. So `..` leads where it
does in the checkout, even out of the repository. A file is *brought* there only when something asks for it, since a
game's repository is far too large to copy. Links to the working tree's unchanged folders would be quicker still, but
`..` leads from such a link back to the working tree.

A file that the revision has comes from git. Any other file is as it is today, if it is outside the repository or git
ignores it. An untracked file is most often new, so it is hidden until `admit` finds that the revision needs it.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import posixpath
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePath

from msgspec import structs

from shaderlink.diff import git
from shaderlink.diff.git import Commit, Entry
from shaderlink.files import absolute_path, relative_as_text
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.view import File

_MOST_LINKS = 40  # The system gives up on a longer chain too.


class _Folder:
    """A folder at the revision. `commit` is None outside the repository, and `prefix` is the path within it."""

    def __init__(self, location: str, commit: Commit | None, prefix: str = "") -> None:
        self.location, self.commit, self.prefix = location, commit, prefix
        self.entries = commit.folders.get(prefix, {}) if commit else {}

    def path_of(self, name: str) -> str:
        return posixpath.join(self.prefix, name)

    @cached_property
    def names(self) -> dict[str, set[str]]:
        """The names that it had or has, by their folded case."""
        names: dict[str, set[str]] = {}
        today: list[str] = []
        with contextlib.suppress(OSError):
            today = os.listdir(self.location)
        for name in (*self.entries, *today):
            names.setdefault(name.casefold(), set()).add(name)
        return names

    @cached_property
    def ignored(self) -> set[str]:
        assert self.commit
        # A folder of the revision may be a link today, and git refuses to tell of a path that goes through one.
        if any(Path(self.commit.top, each).is_symlink() for each in PurePath(self.prefix, "name").parents):
            return set()
        return self.commit.ignored_among(self.path_of(each) for names in self.names.values() for each in names)


class Revision:
    """Brings files into the scratch folder. A *location* is an absolute path as the checkout has it."""

    def __init__(self, commit: Commit, scratch: str) -> None:
        self._commit, self._scratch = commit, os.path.realpath(scratch)
        self.top = commit.top
        self.lock = threading.RLock()
        self._folders: dict[str, _Folder] = {}
        self._links: dict[str, str] = {}  # The target of each symbolic link.
        self._seen: set[str] = set()
        self._hidden: set[str] = set()  # The untracked files that were asked for.
        self._is_whole = False
        self.admitted: list[str] = []
        self.missing_submodules: list[str] = []

    def mirror(self, location: str) -> str:
        drive, rest = os.path.splitdrive(location)
        return os.path.join(self._scratch, re.sub(r"[:?]", "", drive.upper()).strip("\\/"), rest.lstrip("\\/"))

    def original(self, path: str) -> str:
        """Undo `mirror` for a normalized path. One that is outside the scratch folder is returned as it is."""
        if not PurePath(path).is_relative_to(self._scratch):
            return path
        rest = str(PurePath(path).relative_to(self._scratch))
        if sys.platform == "win32":
            return f"{rest[0]}:{rest[1:]}" if rest[1:2] in ("", os.sep) else f"\\\\{rest}"
        return os.path.normpath(f"/{rest}")

    def is_in_repository(self, location: str) -> bool:
        return PurePath(os.path.realpath(location)).is_relative_to(self.top)

    # One name in one folder.

    def _add_folder(self, folder: _Folder) -> None:
        os.makedirs(self.mirror(folder.location), exist_ok=True)
        self._folders[folder.location] = folder

    def _add_link(self, location: str, target: str) -> None:
        copy_of_target = self.mirror(target) if os.path.isabs(target) else target
        os.symlink(copy_of_target, self.mirror(location), target_is_directory=os.path.isdir(location))
        self._links[location] = target

    def _add_file(self, location: str, data: bytes, *, is_program: bool) -> None:
        Path(copy := self.mirror(location)).write_bytes(data)
        if is_program:
            os.chmod(copy, 0o700)

    def _bring_from_git(self, folder: _Folder, name: str, entry: Entry) -> None:
        commit, location, path = folder.commit, os.path.join(folder.location, name), folder.path_of(name)
        assert commit
        if entry.mode == git.FOLDER:
            self._add_folder(_Folder(location, commit, path))
        elif entry.mode == git.SUBMODULE and os.path.exists(os.path.join(location, ".git")):
            self._add_folder(_Folder(location, Commit(location, entry.id)))
        elif entry.mode == git.SUBMODULE:
            self.missing_submodules.append(relative_as_text(location, self.top))
        elif entry.mode == git.LINK and commit.has_links:
            self._add_link(location, commit.target_of(entry))
        else:
            today = None
            with contextlib.suppress(OSError):
                today = Path(location).read_bytes() if os.path.isfile(location) else None
            self._add_file(location, commit.content(path, entry, today), is_program=entry.mode == git.PROGRAM)

    def _bring_from_disk(self, folder: _Folder, name: str) -> None:
        commit, location, path = folder.commit, os.path.join(folder.location, name), folder.path_of(name)
        # Making a link takes a privilege on Windows. None is needed there, since Windows takes `..` as text.
        is_link = os.path.islink(location) and sys.platform != "win32"
        is_folder = os.path.isdir(location) and not is_link
        if commit and (name == ".git" or path in commit.tracked_today):
            return
        if is_folder and commit:
            self._add_folder(_Folder(location, commit, path))
        elif is_folder and self.is_in_repository(location):
            within = relative_as_text(os.path.realpath(location), self.top)
            self._add_folder(_Folder(location, self._commit, "" if within == "." else within))
        elif is_folder:
            self._add_folder(_Folder(location, None))
        elif commit and path not in folder.ignored and location not in self.admitted:
            self._hidden.add(location)
        elif is_link:
            self._add_link(location, os.readlink(location))
        elif os.path.isfile(location):
            self._add_file(location, Path(location).read_bytes(), is_program=os.access(location, os.X_OK))

    def _step(self, folder: str, name: str, links: int = 0) -> list[str]:
        """Bring one name, in any letter case. Returns the folders that it leads to."""
        if name in (".", ".."):
            return [os.path.normpath(os.path.join(folder, name))]
        parent, found = self._folders[folder], []
        # The system may know a name that is not listed, such as a short name on Windows.
        spellings = parent.names.get(name.casefold()) or ({name} if os.path.lexists(os.path.join(folder, name)) else ())
        # The revision's own spelling comes first. Where letter case does not count, a later one would overwrite it.
        for each in sorted(spellings, key=lambda each: each not in parent.entries):
            if (location := os.path.join(folder, each)) not in self._seen:
                if each in parent.entries:
                    self._bring_from_git(parent, each, parent.entries[each])
                elif parent.entries.keys().isdisjoint(spellings) or not os.path.lexists(self.mirror(location)):
                    self._bring_from_disk(parent, each)
                self._seen.add(location)
            if location in self._folders:
                found.append(location)
            elif location in self._links and links < _MOST_LINKS:
                found += self.bring(os.path.join(folder, self._links[location]), links + 1)
        return found

    # Whole paths.

    def bring(self, location: str, links: int = 0) -> list[str]:
        """Bring a file, or a folder without its content. Returns the folders that the location leads to."""
        with self.lock:
            drive, *names = PurePath(os.path.abspath(location) if sys.platform == "win32" else location).parts
            if (drive := drive.upper()) not in self._folders:
                self._add_folder(_Folder(drive, self._commit if drive == self.top.upper() else None))
            folders = [drive]
            for name in names:
                folders = [each for folder in folders for each in self._step(folder, name, links)]
            return folders

    def _bring_matching(self, folder: str, parts: list[str]) -> None:
        first, rest = parts[0], parts[1:]
        if first == "**":
            self._bring_matching(folder, rest or ["*"])
        for name in itertools.chain(*self._folders[folder].names.values()):
            location, entry = os.path.join(folder, name), self._folders[folder].entries.get(name)
            if first == "**":
                is_folder = entry.mode in (git.FOLDER, git.SUBMODULE) if entry else os.path.isdir(location)
                if is_folder and name[0] != "." and location in self._step(folder, name):
                    self._bring_matching(location, parts)
            elif fnmatchcase(name, first):
                for below in self._step(folder, name):
                    if rest:
                        self._bring_matching(below, rest)

    def bring_glob(self, base: str, parts: list[str]) -> None:
        """Bring what a glob matches. `parts` are its parts from the first with a wildcard on."""
        for folder in self.bring(base):
            self._bring_matching(folder, parts)

    def _bring_tracked(self, commit: Commit, ending: str) -> None:
        for prefix, entries in commit.folders.items():
            for name, entry in entries.items():
                if name.endswith(ending) or entry.mode == git.SUBMODULE:
                    below = self.bring(location := os.path.join(commit.top, *prefix.split("/"), name))
                    if entry.mode == git.SUBMODULE and location in below and (inner := self._folders[location].commit):
                        self._bring_tracked(inner, ending)

    def bring_python(self) -> None:
        self._bring_tracked(self._commit, ".py")

    def bring_everything(self) -> bool:
        """Bring every file that the revision has. Returns False if that has been done before."""
        was_whole, self._is_whole = self._is_whole, True
        if not was_whole:
            self._bring_tracked(self._commit, "")
        return not was_whole

    @property
    def progress(self) -> int:
        """A number that grows whenever something is brought."""
        return len(self._seen)

    def has(self, location: str) -> bool:
        self.bring(location)
        return os.path.isfile(self.mirror(location))

    def is_from_git(self, location: str) -> bool:
        folder, name = os.path.split(self.original(os.path.realpath(self.mirror(location))))
        return folder in self._folders and name in self._folders[folder].entries

    @contextlib.contextmanager
    def pretending(self, locations: Sequence[str]) -> Iterator[None]:
        """Have an empty file at each of these locations, which have none, for the time of the block."""
        copies = {Path(self.mirror(absolute_path(each))) for each in locations}
        try:
            for copy in copies:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.touch()
            yield
        finally:
            for copy in copies:
                copy.unlink(missing_ok=True)

    def admit(self, location: str) -> None:
        """Bring a file even if it is untracked."""
        self.bring(location)
        folder, name = os.path.split(location)
        for each in (location, os.path.join(os.path.realpath(folder), name), os.path.realpath(location)):
            if each in self._hidden:
                self.admitted.append(each)
                self._hidden.remove(each)
                self._seen.remove(each)
                self.bring(location)

    def admit_those_in(self, errors: str) -> bool:
        """Admit each hidden file that an error names, such as a generated header. Returns whether there was one.

        A link to a folder is admitted on any error, since a message does not say through which link a file was sought.
        """
        causes = "\n".join(re.findall(r"(?im)error\b.*", errors)).casefold()
        needed = [
            each
            for each in sorted(self._hidden)
            if re.search(rf"(?<![\w.-]){re.escape(os.path.basename(each).casefold())}(?![\w-])", causes)
            or (causes and os.path.isdir(each))
        ]
        for location in needed:
            self.admit(location)
        return bool(needed)


class RevisionFiles:
    """The revision's source files, as a compile sees them from the config's folder."""

    def __init__(self, revision: Revision, folder: str) -> None:
        self._revision, self._folder = revision, folder
        self.root = revision.mirror(folder)
        self._copies = DiskFiles(self.root)

    def look(self, path: str) -> File:
        # Without the lock, one thread could read a file that another has only begun to bring.
        with self._revision.lock:
            self._revision.bring(location := os.path.join(self._folder, path))
            if path.endswith("/*"):
                self._revision.bring_glob(location[:-1], ["*"])
            if not os.path.isabs(path):
                return self._copies.look(path)
            file = self._copies.look(self._revision.mirror(path).replace(os.sep, "/"))
        # The copy's path differs from the original's only at its start, and perhaps in letter case.
        rest = len(os.path.splitdrive(path)[1].lstrip("/"))
        found = file.lookup.found and path[: len(path) - rest] + file.lookup.found[len(file.lookup.found) - rest :]
        return file._replace(lookup=structs.replace(file.lookup, path=path, found=found))
