"""For `build -v`: the `dxc` command that gives each job's bytes, as a line for `sh`, or on Windows for `cmd`."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator

from shaderlink.compilers.arguments import parse
from shaderlink.files import relative_path
from shaderlink.job import Job, Profile, Unit

_IS_WINDOWS = sys.platform == "win32"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")  # A tab is harmless between quotes.


def _for_cmd(word: str) -> str:
    r"""Quote a word for `cmd`, with a caret before each special character.

    Quotes alone are not enough: `cmd` expands `%NAME%` even between them, and does not take `\"` for an escaped quote.
    """
    quoted = subprocess.list2cmdline([word])
    return re.sub(r'[&|<>^%!()"]', r"^\g<0>", quoted) if re.search(r'[&|<>^%!()"]', word) else quoted


def _command(words: list[str]) -> str:
    return " ".join(map(_for_cmd if _IS_WINDOWS else shlex.quote, words))


def _comment(text: str) -> str:
    """A comment of the shell. Control characters become `?`, since a line break would make a command of the rest."""
    one_line = _CONTROL_CHARACTER.sub("?", text)
    return f"rem {one_line.replace('%', '?')}" if _IS_WINDOWS else f"# {one_line}"


def _words(job: Job, out: str) -> list[str]:
    entry = [] if Profile(job.profile).is_library else ["-E", job.entry]
    folders = [word for folder in job.include_dirs for word in ("-I", folder)]
    defines = [word for name, value in job.defines for word in ("-D", f"{name}={value}")]
    debug = ["-Fd", job.outputs["pdb"]] if "pdb" in job.formats else []
    if debug and not parse(job.profile, job.args).has("Zi", "Zs"):
        debug.insert(0, "-Zi")
    source = f"./{job.source}" if job.source.startswith(("-", "@")) else job.source
    program = "fxc" if job.target == "dxbc" else "dxc"
    output = f"{out}/{job.id}{'.spv' if job.translation else ''}"
    return [program, source, "-T", job.profile, *entry, *folders, *defines, *job.args, *debug, "-Fo", output]


def dxc_commands(units: Iterable[Unit], root: str, out: str) -> Iterator[str]:
    """The lines to print. Each command runs in the config's folder, since debug information holds paths as given."""
    change_folder = _command(["cd", "/d", root] if _IS_WINDOWS else ["cd", root]) + " && "
    start = "" if os.path.samefile(root, ".") else change_folder
    for job in (each for each in units if isinstance(each, Job)):
        if job.language != "hlsl":
            yield _comment(f"{job.label} is not HLSL, so no dxc command gives it")
            continue
        if job.translation:
            target = job.target.upper()
            yield _comment(f"{job.label} is the SPIR-V of this command, which SPIRV-Cross then turns into {target}")
        if job.pipeline:
            yield _comment(f"{job.label} then goes through {', '.join(each.name for each in job.pipeline)}")
        line = start + _command(_words(job, relative_path(out, root)))
        if _CONTROL_CHARACTER.search(line):
            line = _comment(f"the command of {job.label} has a control character, shown here as '?': {line}")
        yield line
