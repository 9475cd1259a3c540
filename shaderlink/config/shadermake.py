"""Translates a ShaderMake config into ours. Output names are ShaderMake's, so that an engine finds them."""

from __future__ import annotations

import itertools
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from shaderlink.config.nodes import Problems, Text, read_text, with_stray_bytes_read
from shaderlink.diagnostics import did_you_mean

MAX_EXPANSIONS = 10_000
_OPTIONS = {
    "T": "profile", "E": "entryPoint", "D": "define", "o": "output", "O": "optimization", "s": "outputSuffix",
    "m": "shaderModel", "compilerOptionsDXIL": "compilerOptionsDXIL", "compilerOptionsSPIRV": "compilerOptionsSPIRV",
}  # fmt: skip
_WORD = re.compile(r'(?:"[^"]*"|\{[^{}"]*\}|[^\s"])+')
_BRACES = re.compile(r"\{([^{}]*)\}")

Entry = dict[str, Any]


class _LineError(Exception):
    """One line of a ShaderMake config cannot be translated."""


def _expand(word: str) -> list[str]:
    pieces = _BRACES.split(word)
    if any("{" in piece or "}" in piece for piece in pieces[::2]):
        raise _LineError(f"the braces in '{word}' do not match")
    choices = [
        [each.strip() for each in piece.split(",")] if index % 2 else [piece] for index, piece in enumerate(pieces)
    ]
    if math.prod(map(len, choices)) > MAX_EXPANSIONS:
        raise _LineError(f"'{word[:40]}' expands to more than the limit of {MAX_EXPANSIONS:,} words")
    return list(dict.fromkeys(map("".join, itertools.product(*choices))))


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            known = name if name in _OPTIONS.values() else None
        else:
            name, equals, value = word[1:2], word[2:], word[2:]
            known = _OPTIONS.get(name) if word.startswith("-") else None
        if known is None:
            raise _LineError(
                f"unknown option '{word}'{did_you_mean(word, [f'--{each}' for each in _OPTIONS.values()])}"
            )
        if not equals and (value := next(remaining, "\n")) == "\n":
            raise _LineError(f"'{word}' lacks its value")
        yield known, value


def _entry(source: str, options: dict[str, str], axes: dict[str, list[str]], shader_model: str) -> tuple[str, Entry]:
    if "profile" not in options:
        raise _LineError("the line has no profile (-T)")
    source, entry_point = source.replace("\\", "/"), options.get("entryPoint", "main")
    name = re.sub(r"^(\.\.?/)+", "", posixpath.splitext(source)[0])
    if "output" in options:
        name = posixpath.join(options["output"].replace("\\", "/"), posixpath.basename(name))
    name += ("" if entry_point == "main" else f"_{entry_point}") + options.get("outputSuffix", "")
    profile = options["profile"]
    entry: Entry = {
        "source": source,
        "profile": profile if "_" in profile else f"{profile}_{options.get('shaderModel', shader_model)}",
    }
    if entry_point != "main":
        entry["entry"] = entry_point
    if "optimization" in options:
        if not re.fullmatch(r"[0-9]{1,9}", options["optimization"]):
            raise _LineError(f"'{options['optimization']}' is not an optimization level")
        entry["args"] = [("-Od", "-O1", "-O2", "-O3")[min(int(options["optimization"]), 3)]]
    for option, key in (("compilerOptionsDXIL", "dxil_args"), ("compilerOptionsSPIRV", "spirv_args")):
        if option in options:
            entry[key] = options[option].split()
    # A define with one value is an axis too, because it is part of the key in ShaderMake's blob.
    return name, entry | ({"permutations": axes} if axes else {})


def _entries(line: str, shader_model: str) -> Iterator[tuple[str, Entry]]:
    if line.count('"') % 2:
        raise _LineError("a quote is never closed")
    source, *words = [word.replace('"', "") for word in _WORD.findall(line)]
    # Braces in a define's value make an axis. Anywhere else they make separate shaders.
    axes: dict[str, list[str]] = {}
    varying = [[("source", each) for each in _expand(source)]]
    for option, value in _options(words):
        macro, equals, values = value.partition("=")
        if option == "define" and "{" not in macro:
            axes[macro] = _expand(values) if equals else ["1"]
        else:
            varying.append([(option, each) for each in _expand(value)])
    if math.prod(map(len, varying)) > MAX_EXPANSIONS:
        raise _LineError(f"the line expands to more than the limit of {MAX_EXPANSIONS:,} shaders")
    for chosen in itertools.product(*varying):
        options, own_axes = dict[str, str](), dict(axes)
        for option, value in chosen:
            if option == "define" and value:
                macro, equals, text = value.partition("=")
                own_axes[macro] = [text if equals else "1"]
            else:
                options[option] = f"{options.get(option, '')} {value}" if option.startswith("compiler") else value
        yield _entry(options["source"], options, own_axes, shader_model)


def _active_lines(file: str, defines: Sequence[str], problems: Problems) -> Iterator[Text]:
    macros = {each.partition("=")[0] for each in defines}
    blocks: list[tuple[bool, Text]] = []
    for number, raw in enumerate(re.split(r"\r\n?|\n", read_text(file)), start=1):
        line = Text(re.sub(r"(^|\s)//.*", "", raw).strip(), file, number, 1)
        match line.removeprefix("#").split() if line.startswith("#") else None:
            case None:
                if line and all(is_active for is_active, _ in blocks):
                    yield with_stray_bytes_read(line, problems)
            case ["ifdef" | "ifndef" as kind, macro]:
                blocks.append(((macro in macros) == (kind == "ifdef"), line))
            case ["if", "0" | "1" as value]:
                blocks.append((value == "1", line))
            case ["else"] if blocks:
                blocks[-1] = (not blocks[-1][0], blocks[-1][1])
            case ["endif"] if blocks:
                blocks.pop()
            case ["else" | "endif"]:
                problems.add(line, f"'{line}' has no #if")
            case words if line.startswith("# ") and not re.match(r"if|el|end|def|inc|pragma", words[0]):
                pass  # This is a comment, as other formats write one.
            case _:
                problems.add(
                    line, f"cannot read '{line}'; ShaderMake knows #ifdef NAME, #if 0, #if 1, #else and #endif"
                )
                blocks += [(False, line)] if line.removeprefix("#").lstrip().startswith("if") else []
    for _, line in blocks:
        problems.add(line, f"'{line}' has no #endif")


class _Dumper(yaml.SafeDumper):
    """Writes YAML with few quotes. Scalars are read as typed, so only null and the merge key need them."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def ignore_aliases(self, data: object) -> bool:
        return True


def _one_line(value: object) -> str:
    return yaml.dump(
        value, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    ).strip()


def import_config(file: str, defines: Sequence[str], include_dirs: Sequence[str], shader_model: str) -> str:
    """The arguments stand for ShaderMake's -D, -I and -m. Paths in the result are relative to `file`."""
    problems = Problems()
    shaders: dict[str, Entry] = {}
    repeats: dict[str, int] = {}
    for line in _active_lines(file, defines, problems):
        try:
            for name, entry in _entries(line, shader_model):
                repeats[name] = repeats.get(name, 0) + 1
                if shaders.setdefault(name, entry) != entry:
                    shaders[f"{name}-{repeats[name]}"] = entry | {"output": name}
        except _LineError as error:
            problems.add(line, str(error))
    problems.raise_if_any()
    lines = ["# Paths are relative to this file: keep it beside the ShaderMake config.", "version: 1"]
    lines += [f"# {warning!a}" for warning in problems.warnings]
    lines += [f"include_dirs: {_one_line(list(include_dirs))}"] if include_dirs else []
    values = {name: value if equals else "1" for name, equals, value in (each.partition("=") for each in defines)}
    lines += [f"defines: {_one_line(values)}"] if values else []
    lines += ["outputs: [binary]  # [blob] writes what ShaderMake's --binaryBlob does", "shaders:"]
    lines += [f"  {_one_line({name: entry})[1:-1]}" for name, entry in shaders.items()]
    return "\n".join(lines) + "\n"
