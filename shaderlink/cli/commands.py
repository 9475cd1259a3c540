"""For `build -v`: the `dxc` command that gives each job's bytes."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator

from shaderlink.compilers.dxc.arguments import parse
from shaderlink.files import relative_path
from shaderlink.job import Job, Unit

_quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join


def _words(job: Job, out: str) -> list[str]:
    entry = [] if job.profile.startswith("lib_") else ["-E", job.entry]
    folders = [word for folder in job.include_dirs for word in ("-I", folder)]
    defines = [word for name, value in job.defines for word in ("-D", f"{name}={value}")]
    debug = (
        ["-Zi"] * (not parse(job.profile, job.args).has("Zi", "Zs")) + ["-Fd", job.outputs["pdb"]]
        if "pdb" in job.formats
        else []
    )
    source = f"./{job.source}" if job.source.startswith("-") else job.source
    program, output = "fxc" if job.is_dxbc else "dxc", f"{out}/{job.id}{'.spv' * bool(job.translation)}"
    return [program, source, "-T", job.profile, *entry, *folders, *defines, *job.args, *debug, "-Fo", output]


def dxc_commands(units: Iterable[Unit], root: str, out: str) -> Iterator[str]:
    """Each runs in the config's folder, since debug information holds the paths as they are given."""
    change_folder = (
        "" if os.path.samefile(root, ".") else f"{_quoted(['cd', *['/d'] * (sys.platform == 'win32'), root])} && "
    )
    for job in (each for each in units if isinstance(each, Job)):
        if job.language != "hlsl":
            yield f"# {job.label} is not HLSL, so no dxc command gives it"
            continue
        if job.translation:
            yield f"# {job.label} is the SPIR-V of this command, which SPIRV-Cross then turns into {job.target.upper()}"
        if job.pipeline:
            yield f"# {job.label} then goes through {', '.join(each.name for each in job.pipeline)}"
        yield change_folder + _quoted(_words(job, relative_path(out, root)))
