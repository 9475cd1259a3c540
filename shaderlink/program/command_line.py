"""Reads a command line as the `dxc` program does (`tools/clang/tools/dxclib/dxc.cpp`)."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator

from shaderlink.compilers.arguments import Argument, dashed_spelling, read_arguments, split_item
from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.program import as_the_program
from shaderlink.compilers.options import WITHOUT_EFFECT, Form
from shaderlink.job import Profile
from shaderlink.program.effects import ProgramError
from shaderlink.program.named_compiler import is_compiler

# Only the program takes these options; the library rejects them. The last four format a listing, but only for SPIR-V.
_FOR_THE_PROGRAM = (
    *WITHOUT_EFFECT,
    "Fc",
    "Fh",
    "Vn",
    "dumpbin",
    "link",
    "disable-exception-handling",
    "Cc",
    "Ni",
    "No",
    "Lx",
)
_REFUSED = [
    "recompile",
    "extractrootsignature",
    "verifyrootsignature",
    "getprivate",
    "external",
    "external-fn",
    "fcgl",
    "skip-serialization",
    "metal",
    "verify",
    "verbose",
    "ftime-report",
    "ftime-trace",
    "ftime-trace=",
    "ftime-trace-granularity=",
    "fspv-print-all",
]
_NEED_NO_PROFILE = ("help", "version", "dumpbin", "P", "Po")
_NOT_COMPILES = (*_NEED_NO_PROFILE, "link", "M", "MD", "MF", "ast-dump", "ast-dump-implicit", "Odump")
EXTRA_OUTPUTS = ("Fre", "Frs", "Fsh")


def _arguments(words: list[str]) -> Iterator[Argument]:
    """An empty word counts only as an option's value, as in `-I ""`."""
    for argument in read_arguments([part for word in words for part in split_item(word)]):
        if argument.option and argument.words != ("/spirv",):  # Only a config takes that spelling.
            yield argument
        elif argument.words != ("",):
            # An option that we do not know is taken alone, since the word after it may be the source.
            yield from (Argument(None, (), (word,)) for word in argument.words)


def _warnings_about(passed_over: list[str], first_word: str, folder: str) -> Iterator[str]:
    """`dxc` passes over each input but the last in silence. One that is no file may be an option, or the compiler."""
    for word in passed_over:
        if not os.path.isdir(os.path.join(folder, word)) and is_compiler(word, folder):
            raise ProgramError(f"{word} would be passed over. The path of dxc must stand first, before its arguments.")
        if os.path.exists(os.path.join(folder, word)):
            continue
        if dashed := dashed_spelling(word):
            yield f"dxc takes {word} for a file name and passes over it; write {dashed}"
        elif word == first_word:
            raise ProgramError(f"{word} does not exist. Only the path of dxc may stand before its arguments.")


def _as_passed_on(argument: Argument) -> tuple[str, ...]:
    """The program gives the library an option and its value as two words, where the option allows that."""
    if argument.option and argument.option.form is Form.EITHER and len(argument.words) == 1:
        return argument.words[0].removesuffix(argument.values[0]), argument.values[0]
    return argument.words


class CommandLine:
    """The source and the options of one command, which runs in `folder`. Raises ProgramError if they are wrong."""

    def __init__(self, words: list[str], folder: str) -> None:
        arguments, self._folder = list(_arguments(words)), folder
        for each in arguments:
            if each.lacks_values:
                raise ProgramError(f"Argument to '{each.words[0]}' is missing.")
            if each.name in _REFUSED:
                raise ProgramError(f"shaderlink-dxc does not take {each.words[0]}; call dxc itself for this command")
        # A word after an unknown option may be its value in a newer DXC, so it is an input only if it is a file.
        inputs = [
            (before.name, each)
            for before, each in itertools.pairwise([Argument(None, (), ("",)), *arguments])
            if each.is_input
            and (before.option or before.is_input or os.path.isfile(os.path.join(folder, each.words[0])))
        ]
        self._arguments = [each for each in arguments if all(each is not one for _, one in inputs)]
        # In an older form, the name of the preprocessor's output follows its option.
        after_option = [each.words[0] for option, each in inputs if option in ("P", "Po") and inputs[1:]]
        self.preprocessed = self.value("Fi") or "".join(after_option[-1:])
        self._inputs = [each.words[0] for _, each in inputs if [each.words[0]] != after_option[-1:]]
        self.warnings = list(_warnings_about(self._inputs[:-1], "".join(words[:1]), folder))
        # To the program, an option whose last value is empty, such as `-Fd ""`, is not given.
        last_values = {each.name: each.values for each in self._arguments}
        self._names = {name for name, values in last_values.items() if values != ("",)}
        self.profile, self.entry = self.value("T"), self.value("E") or "main"
        self.is_a_compile = not self.has(*_NOT_COMPILES)
        self.source = "" if self.has("help", "version") else self._source()
        if not (self.profile or self.has(*_NEED_NO_PROFILE)):
            raise ProgramError("Target profile argument is missing")
        if self.has("Vn") and not self.has("Fh"):
            raise ProgramError("Cannot specify a header variable name when not writing a header.")

    def has(self, *names: str) -> bool:
        return not self._names.isdisjoint(names)

    def value(self, name: str) -> str:
        return next((each.values[0] for each in reversed(self._arguments) if each.name == name), "")

    def _source(self) -> str:
        if not self._inputs:
            raise ProgramError("Required input file argument is missing. use -help to get more information.")
        if (dashed := dashed_spelling(self._inputs[-1])) and not os.path.exists(
            os.path.join(self._folder, self._inputs[-1])
        ):
            raise ProgramError(f"dxc takes {self._inputs[-1]} for the name of the source; write {dashed}")
        return self._inputs[-1]

    def words_without(self, *names: str) -> tuple[str, ...]:
        """What the library gets, less these options."""
        kept = (each for each in self._arguments if each.name not in (*names, "T", "E", *_FOR_THE_PROGRAM))
        return tuple(word for each in kept for word in _as_passed_on(each))

    def call(self, *without: str) -> tuple[Call, str]:
        """The call of the library, and the program's own warning. Output paths stay out of it, and so out of keys."""
        folders = tuple(each.values[0] for each in self._arguments if each.name == "I")
        if not self.has("Zi", "Zs") or self.has("spirv"):
            words = self.words_without(*without, "I", "Fo", "Fe", "Fd", *EXTRA_OUTPUTS)
            words += tuple(word for each in EXTRA_OUTPUTS if self.has(each) for word in (f"-{each}", each))
            profile, words, warning = as_the_program(self.profile, words)
        else:  # Debug information holds the arguments, so they must be the program's own, word for word.
            given = self.words_without(*without)
            profile, words, warning = as_the_program(self.profile, given)
            added = words[len(given) :]
            reservation, embedding = ([each for each in added if each.startswith(start)] for start in ("-f", "-Q"))
            defines = [word for each in self._arguments if each.name == "D" for word in ("-D", each.values[0])]
            entry = "lib.no::entry" if Profile(profile).is_library else self.entry
            words = ("-E", entry, "-T", profile, *given, *reservation, *defines, *embedding)
        return Call("dxc", self.source, profile, self.entry, (), folders, words), warning
