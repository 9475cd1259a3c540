"""Reads a ShaderMake config into the compiles that it asks for."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shaderlink.config.nodes import Problems, Text, place_of, read_text, with_stray_bytes_read
from shaderlink.diagnostics import did_you_mean

MAX_JOBS = 1_000_000
MAX_ENTRIES = 10_000  # One line may give this many shaders, not counting the permutations of its macros.
MAX_EXPANDED_TEXT = 256 * 2**20
_OPTIONS = {
    "T": "profile", "E": "entryPoint", "D": "define", "o": "output", "O": "optimization", "s": "outputSuffix",
    "m": "shaderModel", "compilerOptionsDXIL": "compilerOptionsDXIL", "compilerOptionsSPIRV": "compilerOptionsSPIRV",
}  # fmt: skip
_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+')
_BRACES = re.compile(r"\{([^{}]*)\}")
# This matches braces that only list the values of one macro, as in `-D FOG={0,1}`. They become an axis of permutations.
# Any other braces, as in `-E {A,B}`, are expanded into separate shaders.
_AXIS = re.compile(r'(?<!\S)(?:-D ?|--define[ =])\w+=[^\s{}"]*\{[^\s{}"]*\}[^\s{}"]*(?!\S)')


class LineError(Exception):
    """One line of a ShaderMake config cannot be translated."""


class Line(NamedTuple):
    """One shader with its permutations."""

    source: str
    options: dict[str, str]  # By their long names.
    # The values of every macro, even of one with a single value, since each is a part of the key in a blob.
    axes: dict[str, list[str]]
    bare: list[str]  # The macros that have no value.


def words_of(text: str) -> list[str]:
    """Split a text at white space, except between double quotes. The quotes are removed."""
    if text.count('"') % 2:
        raise LineError("a quote is never closed")
    return [word.replace('"', "") for word in _WORD.findall(text)]


def _expand(text: str) -> list[str]:
    choices = [piece.split(",") if index % 2 else [piece] for index, piece in enumerate(_BRACES.split(text))]
    return list(dict.fromkeys(map("".join, itertools.product(*choices))))


def _size_of(text: str) -> int:
    """How many texts the braces give. The count stops once it has passed the limit."""
    size = 1
    for group in _BRACES.finditer(text):
        if (size := size * (group[1].count(",") + 1)) > MAX_JOBS:
            break
    return size


def _longest_length(text: str) -> int:
    """The length of the longest text that the braces expand to."""
    return len(_BRACES.sub(lambda group: max(group[1].split(","), key=len), text))


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
            has_joined_value = "=" in word
            known = name if name in _OPTIONS.values() else None
        else:
            name, value = word[1:2], word[2:]
            has_joined_value = bool(value)
            known = _OPTIONS.get(name) if word.startswith("-") else None
        if known is None:
            raise LineError(f"unknown option '{word}'{did_you_mean(word, [f'--{each}' for each in _OPTIONS.values()])}")
        if has_joined_value:
            yield known, value
        elif (next_word := next(remaining, None)) is not None:
            yield known, next_word
        else:
            raise LineError(f"'{word}' lacks its value")


def _line(text: str) -> Line:
    source, *words = words_of(text) or [""]
    line = Line(source.replace("\\", "/"), {}, {}, [])
    for option, value in _options(words):
        if option == "define":
            macro, equals, values = value.partition("=")
            if macro in line.axes:
                raise LineError(f"the line defines {macro} twice, and so does ShaderMake's key for it; keep one -D")
            line.axes[macro] = _expand(values) if equals else ["1"]
            if not equals:
                line.bare.append(macro)
        else:
            line.options[option] = f"{line.options.get(option, '')} {value}" if option.startswith("compiler") else value
    if "profile" not in line.options:
        raise LineError("the line has no profile (-T)")
    return line


def _without_spaces_around_choices(braces: re.Match[str]) -> str:
    return "{" + ",".join(choice.strip() for choice in braces[0][1:-1].split(",")) + "}"


def _split_at_axes(text: str) -> tuple[str, str]:
    """Split a line in two. Braces in the first part give separate shaders, and those in the rest give axes."""
    # Drop the spaces in `-D A={1, 2}`. Kept, they would make `2` a word of its own, which no one can mean.
    text = re.sub(r"(?<==)\{[^{}\"=-]*\}", _without_spaces_around_choices, text)
    # A -D between quotes is a part of another option's value.
    unquoted = re.sub(r'"[^"]*"', lambda each: '"' * len(each[0]), text)
    axes = {each.start() + each[0].index("{") for each in _AXIS.finditer(unquoted)}
    # An axis that stands before other braces is expanded with them, so that a blob has ShaderMake's order.
    last = max((each.end() for each in _BRACES.finditer(text) if each.start() not in axes), default=0)
    return text[:last], text[last:]


def within_limits(lines: Iterable[Text], problems: Problems) -> list[Text]:
    """Count what all lines give before any is expanded. Raises ConfigError if together they pass a limit."""
    kept: list[Text] = []
    total = total_text = 0
    for line in lines:
        if (size := _size_of(line)) > MAX_JOBS:
            problems.add(line, f"the line expands to more than the limit of {MAX_JOBS:,} jobs")
        elif size > MAX_ENTRIES and _size_of(_split_at_axes(line)[0]) > MAX_ENTRIES:
            problems.add(line, f"the line expands to more than the limit of {MAX_ENTRIES:,} shaders")
        elif (total := total + size) > MAX_JOBS:
            problems.stop(line, f"with this line the config passes the limit of {MAX_JOBS:,} jobs in all")
        elif (total_text := total_text + size * _longest_length(line)) > MAX_EXPANDED_TEXT:
            limit = f"the limit of {MAX_EXPANDED_TEXT // 2**20} MiB"
            problems.stop(line, f"with this line the braces of the config expand to more than {limit}")
        else:
            kept.append(line)
    return kept


def expanded(text: str) -> Iterator[Line]:
    """The shaders of one line. Call `within_limits` first, which bounds the expansion.

    As in ShaderMake, braces are expanded before the text is split into words, and the leftmost braces vary slowest.
    """
    if re.search(r"[{}]", _BRACES.sub("", text)):
        raise LineError("the braces do not match")
    start, axes = _split_at_axes(text)
    return (_line(each + axes) for each in _expand(start))


def _is_given(macro: str, defines: Sequence[str], line: Text, problems: Problems, *, has_comment: bool) -> bool:
    """Whether ShaderMake takes `macro` as defined.

    It compares all that follows `#ifdef` with the whole text of each -D. So `-D A=1` does not satisfy `#ifdef A`, and
    nothing satisfies `#ifdef A // comment`. Both cases get a warning.
    """
    is_given = macro in defines and not has_comment
    if not is_given and any(each.partition("=")[0] == macro for each in defines):
        cause = "a comment follows it" if has_comment else "-D gives it a value"
        problems.warnings.append(f"{place_of(line)}: as in ShaderMake, {macro} counts as undefined, because {cause}")
    return is_given


class _Block(NamedTuple):
    """An `#if` whose `#endif` has not been read yet."""

    start: Text
    is_active: bool  # Its own condition holds, and so do those of the blocks around it.
    is_reached: bool  # The conditions of the blocks around it hold.


def active_lines(file: str, defines: Sequence[str], problems: Problems) -> Iterator[Text]:
    blocks: list[_Block] = []
    for number, raw in enumerate(re.split(r"\r\n?|\n", read_text(file)), start=1):
        line = Text(re.sub(r"(^|\s)//.*", "", raw).strip(), file, number, 1)
        is_active = not blocks or blocks[-1].is_active
        match line.removeprefix("#").split() if line.startswith("#") else None:
            case None:
                if line and is_active:
                    yield with_stray_bytes_read(line, problems)
            case ["ifdef" | "ifndef" as kind, macro]:
                is_given = _is_given(macro, defines, line, problems, has_comment=kind == "ifdef" and "//" in raw)
                blocks.append(_Block(line, is_active and is_given == (kind == "ifdef"), is_active))
            case ["if", "0" | "1" as value]:
                blocks.append(_Block(line, is_active and value == "1", is_active))
            case ["else"] if blocks:
                blocks[-1] = blocks[-1]._replace(is_active=blocks[-1].is_reached and not is_active)
            case ["endif"] if blocks:
                blocks.pop()
            case ["else" | "endif"]:
                problems.add(line, f"'{line}' has no #if")
            case words if line.startswith("# ") and not re.match(r"if|el|end|def|inc|pragma", words[0]):
                pass  # A line such as `# Shadows` is taken for a comment.
            case _:
                problems.add(
                    line, f"cannot read '{line}'; ShaderMake knows #ifdef NAME, #if 0, #if 1, #else and #endif"
                )
                if line.removeprefix("#").lstrip().startswith("if"):
                    blocks.append(_Block(line, is_active=False, is_reached=is_active))
    for block in blocks:
        problems.add(block.start, f"'{block.start}' has no #endif")
