"""`shaderlink outputs` and `shaderlink cmake-dir`, which tell another build system what to expect."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.cmake import calls
from shaderlink.cli.inputs import load
from shaderlink.cli.status import DONE
from shaderlink.files import PACKAGE_FOLDER, absolute_path
from shaderlink.job import Plan


def _for_cmake(plan: Plan, paths: list[str]) -> str:
    """CMake code that declares the outputs, and watches the files and folders that decide which outputs there are."""
    inputs = sorted(map(absolute_path, plan.fingerprints))
    # The plan has the folders of `sys.path`, because a pass may import from them. They decide no output's name, so
    # CMake need not watch them.
    searched = {os.path.abspath(each) for each in sys.path}
    return (
        calls("_shaderlink_declare_output", paths)
        + calls("_shaderlink_watch_file", filter(os.path.isfile, inputs))
        + calls("_shaderlink_watch_folder", (each for each in inputs if os.path.isdir(each) and each not in searched))
    )


def outputs(arguments: Namespace) -> int:
    plan, _ = load(arguments)
    paths = [path for unit in plan.units for path in unit.outputs.values()]
    folder = arguments.out.rstrip("/\\") if arguments.out.strip("/\\") else ""
    sys.stdout.write(_for_cmake(plan, paths) if arguments.cmake else "".join(f"{folder}/{path}\n" for path in paths))
    return DONE


def cmake_dir(_: Namespace) -> int:
    print(os.path.join(PACKAGE_FOLDER, "cmake").replace(os.sep, "/"))
    return DONE
