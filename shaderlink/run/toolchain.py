"""Finds the compilers that a build uses, and notices when one is replaced."""

from __future__ import annotations

import threading
from collections.abc import Callable

from shaderlink.cache.entry import key_of
from shaderlink.cache.tiers import Cache
from shaderlink.compilers import table
from shaderlink.compilers.discovery import Installation
from shaderlink.diagnostics import ShaderlinkError, UsageError
from shaderlink.files import UNTRUSTED, all_unchanged, fingerprint_before_reading
from shaderlink.run.tool import Tool, file_digest, own_fingerprints


class Toolchain:
    """Finds each compiler once, and remembers it."""

    def __init__(
        self,
        cache: Cache,
        warn: Callable[[str], None] = lambda _: None,
        note: Callable[[str], None] = lambda _: None,
        dxc: Installation | None = None,
    ) -> None:
        """`warn` is told of each compiler that is passed over, and `note` of a compiler's first use.

        If `dxc` is given, it is used without a search.
        """
        self._cache, self._warn, self._note, self._dxc = cache, warn, note, dxc
        self._lock = threading.Lock()
        self._found: dict[str, Tool] = {}
        # For each compiler, the files that the search found first. If those did not load, others are in use.
        self._first_files: dict[str, tuple[str, ...]] = {}

    def _digest(self, path: str, seen: int) -> str:
        """Hash a library. That would be most of a small build, so the digest is cached by the file's fingerprint."""
        key = key_of("file digest", path, seen)
        if seen == UNTRUSTED or (digest := self._cache.get_local(key, str)) is None:
            digest = file_digest(path)
            self._cache.put_local(key, digest)
        return digest

    def _measure(self, name: str, installation: Installation) -> Tool:
        fingerprints = {path: fingerprint_before_reading(path) for path in installation.files}
        digests = tuple(self._digest(path, seen) for path, seen in fingerprints.items())
        for path, digest, pinned in zip(installation.files, digests, installation.pinned_digests, strict=False):
            if digest != pinned:
                raise UsageError(
                    f"{path} has the SHA-256 {digest}, not the expected {pinned}, so it was not loaded. Install the "
                    "extra 'dxc' again, or name a DXC that you trust in SHADERLINK_DXC"
                )
        is_tested = bool(installation.pinned_digests)
        return Tool(
            name, installation.origin, installation.files, digests, fingerprints, installation.is_optional, is_tested
        )

    def _why_unusable(self, tool: Tool) -> str:
        """Why the compiler does not load, or "" if it does.

        Only a success is cached, since the user may install a missing dependency without changing the compiler's files.
        """
        if self._cache.get_local(key := key_of("compiler loads", tool.name, tool.digests), bool):
            return ""
        from shaderlink.run.trial_load import why_not_loaded

        if not (why := why_not_loaded(tool)):
            self._cache.put_local(key, True)
        return why

    def _give_notice_once(self, notice: str, tool: Tool) -> None:
        """Give the notice as a note. A warning would keep the build from writing its stamp, though nothing is wrong."""
        key = key_of("notice given", tool.name, tool.digests[0])
        if not notice or not self._cache.local or self._cache.get_local(key, bool):
            return
        self._cache.put_local(key, True)
        self._note(notice)

    def _find(self, name: str) -> Installation:
        return self._dxc if self._dxc and name == "dxc" else table.find(name)

    def _choose(self, name: str) -> Tool:
        installation = self._find(name)
        self._first_files[name] = installation.files
        tool = self._measure(name, installation)
        while installation.search_on and (why := self._why_unusable(tool)):
            installation = installation.search_on(why)
            tool = self._measure(name, installation)
        for warning in installation.warnings:
            self._warn(warning)
        self._give_notice_once(installation.notice, tool)
        return tool._replace(warnings=installation.warnings)

    def get(self, name: str) -> Tool:
        if tool := self._found.get(name):
            return tool
        with self._lock:
            if name not in self._found:
                self._found[name] = self._choose(name)
            return self._found[name]

    def fingerprints(self) -> dict[str, int]:
        return own_fingerprints() | {
            path: seen for tool in self._found.values() for path, seen in tool.fingerprints.items()
        }

    def get_if_installed(self, name: str) -> Tool | None:
        try:
            return self.get(name)
        except ShaderlinkError:
            return None

    def _is_current(self, tool: Tool) -> bool:
        try:
            is_found_again = self._find(tool.name).files == self._first_files[tool.name]
            return is_found_again and all_unchanged(tool.fingerprints, tool.fingerprints.values())
        except ShaderlinkError:
            return False

    def has_intact_files(self) -> bool:
        """Whether the files of the compilers in use are unchanged. This is quick, since it searches for no others."""
        return all(all_unchanged(each.fingerprints, each.fingerprints.values()) for each in list(self._found.values()))

    def forget_if_changed(self) -> bool:
        """Forget the compilers if one was replaced, or got a validator beside it. Returns whether it did."""
        with self._lock:
            changed = not all(map(self._is_current, self._found.values()))
            if changed:
                self._found = {}
        return changed
