"""The include handler of one compiler run. It notes every path that it is asked for, found or not."""

from __future__ import annotations

import posixpath

from shaderlink.diagnostics import BuildError
from shaderlink.engine.protocol import Call
from shaderlink.engine.worker.session import File, Session
from shaderlink.hlsl.messages import clean_path
from shaderlink.hlsl.source_text import SourceText


class Includes:
    def __init__(self, session: Session, call: Call) -> None:
        self._session, self._call = session, call
        self.paths: dict[str, None] = {}
        self.texts: dict[str, SourceText] = {}
        self.problems: list[str] = []
        self._warnings: dict[str, str] = {}
        self._identities: set[str] = set()
        if call.text is not None:
            self.texts[call.source] = SourceText(call.text)
        elif self.load(call.source) is None:
            raise BuildError(self.problems[0] if self.problems else f"the source '{call.source}' does not exist")
        self.source = self.texts[call.source].data

    def _look(self, path: str) -> File:
        self.paths[path] = None
        return self._session.file(path)

    def _is_spelled_right_further_on(self, path: str) -> bool:
        """A match in the wrong case must not shadow the file that DXC alone would have found."""
        folders = list(self._call.include_dirs)
        for searched in dict.fromkeys([*map(posixpath.dirname, self.texts), *folders]):
            prefix = clean_path(searched) + "/" if clean_path(searched) else ""
            if path.startswith(prefix):
                others = (clean_path(f"{folder}/{path[len(prefix) :]}") for folder in folders)
                if any(other != path and self._look(other).served.found == other for other in others):
                    return True
        return False

    def _is_repeat_of_once_only_file(self, path: str, file: File) -> bool:
        """DXC takes each spelling of a path for another file, so its `#pragma once` fails across them."""
        if file.served.identity not in self._identities or not (file.text and file.text.is_included_once):
            return False
        # If it may only have been probed for, it may not have been included yet.
        return not any(text.may_probe_for(posixpath.basename(path)) for text in self.texts.values())

    def load(self, name: str) -> bytes | None:
        path = clean_path(name)
        file = served, text = self._look(path)
        is_miscased = served.found.casefold() == path.casefold() and served.found != path
        if (is_miscased or served.problem) and self._is_spelled_right_further_on(path):
            return None
        if served.problem:
            self.problems.append(served.problem)
        if text is None:
            return None
        if is_miscased:
            warning = f"{served.found}: warning: included as '{path}', which differs in letter case"
            self._warnings.setdefault(served.identity, warning)
        is_repeat = self._call.tool != "slang" and self._is_repeat_of_once_only_file(path, file)
        self._identities.add(served.identity)
        self.texts[path] = text
        return b"" if is_repeat else text.data

    def messages(self, from_compiler: str) -> str:
        errors = [f"error: {problem}" for problem in dict.fromkeys(self.problems)]
        return "\n".join(filter(None, [*self._warnings.values(), from_compiler, *errors]))
