"""The include handler of one compiler run. It notes every path that it is asked for, found or not."""

from __future__ import annotations

import collections
import posixpath
from collections.abc import Callable, Iterator

from shaderlink.compilers.base import Read, ServedFile
from shaderlink.compilers.call import Call
from shaderlink.compilers.result import Result
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.handler import question


class Includes:
    """Serves a compiler its files, and collects warnings and errors about them."""

    def __init__(self, read: Read, call: Call) -> None:
        self._read, self._call = read, call
        self.paths: dict[str, None] = {}
        self.texts: dict[str, SourceText] = {}
        self.problems: list[str] = []
        self.has_two_texts_for_a_path = False  # Then `texts` does not show all that the compiler has read.
        self._warnings: dict[tuple[str, str], str] = {}
        self._first_paths: dict[str, str] = {}  # The first path that led to each file, by the file's identity.
        self._loaded: set[str] = set()  # The identities of the files that have been served.
        if call.text is not None:
            self.texts[call.source], self.source = SourceText(call.text), call.text
        elif (source := self.load(call.source)) is not None:
            self.source = source
        else:
            raise BuildError(self.problems[0] if self.problems else f"the source '{call.source}' does not exist")

    def _look(self, path: str) -> ServedFile:
        self.paths[path] = None
        return self._read(path)

    def _is_spelled_right_further_on(self, path: str) -> bool:
        """Whether an include folder has a file of this name in exactly this letter case.

        We accept `Common.h` for `#include "common.h"`, but that match must not hide a real `common.h` in a later
        folder, which DXC alone would have found.
        """
        folders = list(self._call.include_dirs)
        for searched in dict.fromkeys([*map(posixpath.dirname, self.texts), *folders]):
            prefix = clean_path(searched) + "/" if clean_path(searched) else ""
            if path.startswith(prefix):
                others = (clean_path(f"{folder}/{path[len(prefix) :]}") for folder in folders)
                if any(other != path and self._look(other).served.found == other for other in others):
                    return True
        return False

    def _is_repeat_of_once_only_file(self, path: str, file: ServedFile) -> bool:
        """Whether this file has `#pragma once` and was included before.

        DXC takes `a/../x.h` and `x.h` for two files, and would include both. So `load` serves the repeat as empty.
        """
        if file.served.identity not in self._loaded or not (file.text and file.text.is_included_once):
            return False
        # `__has_include("x.h")` loads the file too, so the earlier load may not have been an #include.
        return not any(text.may_probe_for(posixpath.basename(path)) for text in self.texts.values())

    def _find(self, path: str) -> ServedFile | None:
        file = served, text = self._look(path)
        is_miscased = served.found != path and bool(served.found or served.problem)
        if is_miscased and self._is_spelled_right_further_on(path):
            return None
        if served.problem:
            self.problems.append(served.problem)
        if text is None:
            return None
        if is_miscased and served.found.casefold() == path.casefold():
            warning = f"{served.found}: warning: included as '{path}', which differs in letter case"
            self._warnings.setdefault((served.identity, "case"), warning)
        self._first_paths.setdefault(served.identity, path)
        return file

    def identify(self, name: str) -> str | None:
        """A name that is the same for every path to one file, or None if there is no such file."""
        file = self._find(clean_path(name))
        return file and self._first_paths[file.served.identity]

    def load_binary(self, name: str) -> bytes | None:
        file = self._find(clean_path(name))
        return file and file.served.data

    def load(self, name: str, *, mends_pragma_once: bool = False) -> bytes | None:
        path = clean_path(name)
        if (file := self._find(path)) is None or (text := file.text) is None:
            return None
        for line in text.doubtful_continuations:
            self._warnings[file.served.identity, f"line {line}"] = (
                f"{path}:{line}: warning: this comment is not UTF-8 and ends in the byte of a backslash, so the "
                "compiler takes the next line for part of it; save the file as UTF-8"
            )
        is_repeat = mends_pragma_once and self._is_repeat_of_once_only_file(path, file)
        self._loaded.add(file.served.identity)
        self.texts[path] = text
        return b"" if is_repeat else text.utf8

    def messages(self, from_compiler: str) -> str:
        errors = [f"error: {problem}" for problem in dict.fromkeys(self.problems)]
        return "\n".join(filter(None, [*self._warnings.values(), from_compiler, *errors]))


class HandlerIncludes(Includes):
    """Passes each of DXC's requests on to an engine's include handler, with the name just as DXC spells it.

    Unlike `Includes`, it does not correct letter case or `#pragma once`, so the engine gets what DXC would give it.
    """

    def __init__(self, read: Read, call: Call) -> None:
        self._counts: collections.Counter[str] = collections.Counter()
        super().__init__(read, call)

    def load(self, name: str, *, mends_pragma_once: bool = False) -> bytes | None:
        if self.paths or self._call.text is not None:  # The look-up of the source itself keeps the count 0.
            self._counts[name] += 1
        if (text := self._look(question(name, self._counts[name])).text) is None:
            return None
        first = self.texts.setdefault(clean_path(name), text)
        # A blank second text adds no code. Handlers give one to keep a file from being included twice.
        if first.digest != text.digest and text.data.strip():
            self.has_two_texts_for_a_path = True
        return text.utf8


def _advice_on_encodings(includes: Includes) -> Iterator[str]:
    for path, text in includes.texts.items():
        for line in text.lines_that_are_not_utf8[:1]:
            yield f"{path}:{line}: note: the code on this line is not UTF-8; save the file as UTF-8"


def run_over_files(read: Read, call: Call, run: Callable[[Includes], Result]) -> tuple[Result, Includes]:
    """Run a compiler, and add the warnings and errors about its files to its messages."""
    includes = HandlerIncludes(read, call) if call.purpose == "engine" else Includes(read, call)
    result = run(includes)
    advice = () if result.ok else _advice_on_encodings(includes)
    messages = "\n".join(filter(None, [includes.messages(result.messages), *advice]))
    return result._replace(ok=result.ok and not includes.problems, messages=messages), includes
