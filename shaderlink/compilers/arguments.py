"""Reads DXC's arguments by the table of options, as DXC does. No other code looks at how an argument is spelled."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.compilers.options import DEBUG_INFORMATION, OPTIONS, Form, Option, Reads
from shaderlink.hlsl.slicer.parts import Kind
from shaderlink.job import Profile

_BY_SPELLING = {spelling: option for option in OPTIONS.values() for spelling in option.spellings}
# The spellings that a value may be joined to. The longest comes first, since `-Wno-x` also starts with `-W`.
_JOINABLE = sorted(
    (spelling for spelling, option in _BY_SPELLING.items() if option.form in (Form.JOINED, Form.EITHER)),
    key=len,
    reverse=True,
)
FOR_DEBUG_INFORMATION = Limit(1, DEBUG_INFORMATION, "use cache level 4 for daily work")
_NEVER_VALIDATED = ("lib_6_x", "lib_6_1", "lib_6_2")


class Argument(NamedTuple):
    """An option with its values, or a word that is no known option."""

    option: Option | None
    values: tuple[str, ...]
    words: tuple[str, ...]  # The option and its values, as they were written.

    @property
    def name(self) -> str:
        return self.option.name if self.option else ""

    @property
    def is_input(self) -> bool:
        """Whether DXC would take this word for the name of the source file."""
        return self.option is None and (not self.words[0].startswith("-") or self.words[0] == "-")

    @property
    def lacks_values(self) -> bool:
        return self.option is not None and len(self.values) < self.option.value_count

    @property
    def limit(self) -> Limit:
        written = " ".join(self.words)
        if self.option is None:
            return Limit(1, f"the argument {written} is unknown to shaderlink", "leave it out")
        if self.option.why == DEBUG_INFORMATION:
            return FOR_DEBUG_INFORMATION
        if self.option.why:
            return Limit(self.option.level, f"the argument {written} ({self.option.why})", "leave it out")
        return NO_LIMIT

    def with_value(self, value: str) -> Argument:
        """The same option with another value. If the value does not change, the spelling is kept too."""
        return self if self.values == (value,) else Argument(self.option, (value,), (f"-{self.name}", value))


def read_arguments(words: Sequence[str]) -> Iterator[Argument]:
    position = 0
    while position < len(words):
        word, end = words[position], position + 1
        option, values = _BY_SPELLING.get(word), tuple[str, ...]()
        if option and option.form is not Form.JOINED:
            end += option.value_count
            values = tuple(words[position + 1 : end])
        elif prefix := next(filter(word.startswith, _JOINABLE), None):
            option, values = _BY_SPELLING[prefix], (word[len(prefix) :],)
        elif word.startswith("-"):  # A newer DXC may know this option, so the plain words after it count as its values.
            while end < len(words) and not words[end].startswith(("-", "/")):
                end += 1
        yield Argument(option, values, tuple(words[position:end]))
        position = end


def split_item(item: str) -> list[str]:
    """Split a config's item such as `-HV 2021` into words. As one word, it would be an unknown option to DXC."""
    option = _BY_SPELLING.get(item.partition(" ")[0])
    return item.split(None, option.value_count or -1) if option and option.form is not Form.JOINED else [item]


def dashed_spelling(word: str) -> str | None:
    """For a word such as `/Wall`, give `-Wall` if that is a known option, and otherwise None."""
    dashed = f"-{word[1:]}"
    return dashed if word.startswith("/") and next(read_arguments([dashed])).option else None


class Arguments:
    """What a profile and its arguments mean. Ask for an option by its name in the table."""

    def __init__(self, profile: str, words: tuple[str, ...]) -> None:
        self.profile = Profile(profile)
        self.items = tuple(read_arguments(words))
        self._names = {each.name for each in self.items}
        self.limit = min((each.limit for each in self.items), default=NO_LIMIT)
        self.has_debug_information = any(each.limit == FOR_DEBUG_INFORMATION for each in self.items)
        self.is_spirv = self.has("spirv")
        self.is_strict = self.has("WX", "Werror")
        # The macros that options such as `-rootsig-define RS` name. DXC expands them at the end of the source, so their
        # values are not in the preprocessed text.
        self.macros_read = self._values_that_name("macro")
        self.files_read = self._values_that_name("file")
        # The words that still matter once the source is preprocessed.
        self.code_words = self.words_without("D", "I")

    def words_without(self, *names: str) -> tuple[str, ...]:
        return tuple(word for each in self.items if each.name not in names for word in each.words)

    def _values_that_name(self, reads: Reads) -> tuple[str, ...]:
        return tuple(
            value for each in self.items if each.option and each.option.reads == reads for value in each.values
        )

    def has(self, *names: str) -> bool:
        """Whether any of the named options is given."""
        assert OPTIONS.keys() >= set(names), names
        return not self._names.isdisjoint(names)

    def values(self, name: str) -> tuple[str, ...]:
        return tuple(value for each in self.items if each.name == name for value in each.values)

    @property
    def defines(self) -> tuple[tuple[str, str], ...]:
        split = (each.partition("=") for each in self.values("D"))
        return tuple((name, value if equals else "1") for name, equals, value in split)

    @property
    def is_validated(self) -> bool:
        """Whether DXC is to validate the result as DXIL."""
        version = "".join(self.values("validator-version")[-1:])
        return not (
            self.has("Vd", "spirv", "fcgl") or self.profile in _NEVER_VALIDATED or re.fullmatch(r"0+\.0+", version)
        )

    @property
    def has_unknown(self) -> bool:
        return "" in self._names

    @property
    def exports_everything(self) -> bool:
        """Whether this is a library in which functions without `export` are external too."""
        default = "external" if self.profile == "lib_6_x" else "internal"
        linkage = (default, *self.values("default-linkage"))[-1].lower()
        return self.profile.is_library and linkage == "external" and not self.has("exports")

    @functools.cached_property
    def traceless(self) -> frozenset[Kind]:
        """The kinds of declaration that leave no trace in the output when they are not reached."""
        if self.has("fcgl"):
            return frozenset()
        if self.profile.is_library:  # DXC generates code for every function, and unused ones leave traces.
            return frozenset({Kind.TYPE})
        sees_unused_data = any(each.option and each.option.sees_unused_data for each in self.items)
        if sees_unused_data or not {"2018", "2021"}.issuperset(self.values("HV")):
            return frozenset({Kind.FUNCTION, Kind.TYPE})
        return frozenset({Kind.FUNCTION, Kind.TYPE, Kind.DATA})

    @property
    def rereads_sources(self) -> bool:
        """Whether DXC opens the sources itself, without asking the include handler, to embed their text."""
        return self.is_spirv and self.has("Zi", "fspv-debug=")


@functools.lru_cache(maxsize=1024)
def parse(profile: str, words: tuple[str, ...]) -> Arguments:
    return Arguments(profile, words)
