"""Runs the glslang program to compile and link one stage as OpenGL would. A valid text gives an empty artifact."""

from __future__ import annotations

import re
import subprocess
import time
from collections.abc import Iterator

from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Call, Compiled
from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact

_STAGES = {
    "vs": "vert",
    "hs": "tesc",
    "ds": "tese",
    "gs": "geom",
    "ps": "frag",
    "cs": "comp",
    "ms": "mesh",
    "as": "task",
}
_ERROR = re.compile(r"^ERROR: (?:\w+:(?P<line>\d+): )?(?P<text>.*)", re.MULTILINE)
_UNKNOWN_EXTENSION = re.compile(r"extension not supported: (\w+)")
_MAXIMUM = re.compile(r"\bgl_Max\w+")
_SUMMARY = re.compile(r"compilation (?:terminated|errors)|Missing entry point")


def _gap_in_glslang(said: str) -> str | None:
    """Why glslang cannot judge a text, or None if its errors are real.

    A driver may have an extension that glslang lacks, or a higher maximum such as `gl_MaxDrawBuffers`.
    """
    errors = [each["text"] for each in _ERROR.finditer(said) if not _SUMMARY.search(each["text"])]
    if errors and (unknown := _UNKNOWN_EXTENSION.search(errors[0])):  # The other errors follow from this one.
        return f"glslang does not know {unknown[1]}"
    maximums = [maximum[0] for each in errors if (maximum := _MAXIMUM.search(each))]
    if errors and len(maximums) == len(errors):
        return f"it needs a higher {maximums[0]} than glslang assumes"
    return None


def _explanation(said: str, text: str) -> Iterator[str]:
    """The lines of the error. They quote the GLSL, because a rejected text is not written to a file to look at."""
    lines = text.split("\n")
    errors = [each for each in _ERROR.finditer(said) if not _SUMMARY.search(each["text"])]
    yield f"error: glslang rejects the translated text, of {lines[0].removeprefix('#')}:"
    for error in errors:
        yield f"  {error['text'].strip()}"
        if error["line"] and 0 < (number := int(error["line"])) <= len(lines):
            yield f"    {number} | {lines[number - 1].strip()}"
    if not errors:
        yield f"  {said.strip() or 'it gave no reason'}"
    yield "note: -Vd in 'spirv_args' writes the text unchecked"


class Glslang:
    """A glslang program."""

    def __init__(self, program: str) -> None:
        self._program = program

    def compile(self, call: Call, read: Read) -> Compiled:
        started, text = time.perf_counter(), call.text or b""
        command = [self._program, "--stdin", "-S", _STAGES[call.profile], "-l"]
        try:
            done = subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        except OSError as error:
            raise BuildError(f"{self._program} cannot be run as glslang: {error.strerror}") from None
        seconds = time.perf_counter() - started
        if done.returncode == 0:
            return Compiled([], Artifact(), "", seconds)
        said = done.stdout.decode(errors="replace")
        if gap := _gap_in_glslang(said):
            return Compiled([], Artifact(), f"warning: the translated text is unchecked, since {gap}", seconds)
        return Compiled([], None, "\n".join(_explanation(said, text.decode(errors="replace"))), seconds)


def load(files: tuple[str, ...]) -> Glslang:
    return Glslang(*files)
