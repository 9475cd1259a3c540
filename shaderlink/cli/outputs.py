"""`shaderlink outputs` and `shaderlink cmake-dir`, which tell another build system what to expect."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterable

from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE
from shaderlink.files import PACKAGE_FOLDER, absolute_path


def _as_cmake(name: str, paths: Iterable[str]) -> str:
    quoted = (path.replace(os.sep, "/").translate({ord(each): f"\\{each}" for each in '\\"$;'}) for path in paths)
    return f"set({name}" + "".join(f'\n    "{each}"' for each in quoted) + ")\n"


def outputs(arguments: Namespace) -> int:
    plan, _ = load(arguments)
    folder = arguments.out.rstrip("/\\") if arguments.out.strip("/\\") else ""
    paths = [f"{folder}/{path}" for unit in plan.units for path in unit.outputs.values()]
    if arguments.cmake:
        inputs = sorted(map(absolute_path, plan.evidence))
        # Python's own folders are there for what a pass might import, and decide no output's name.
        searched = {os.path.abspath(each) for each in sys.path}
        sys.stdout.write(_as_cmake("outputs", paths) + _as_cmake("files", filter(os.path.isfile, inputs)))
        sys.stdout.write(
            _as_cmake("folders", (each for each in inputs if os.path.isdir(each) and each not in searched))
        )
    else:
        sys.stdout.write("".join(f"{path}\n" for path in paths))
    return DONE


def cmake_dir(_: Namespace) -> int:
    print(os.path.join(PACKAGE_FOLDER, "cmake").replace(os.sep, "/"))
    return DONE
