"""ShaderMake's command line. `shaderlink import` and `shaderlink-shadermake` both take it."""

from __future__ import annotations

import argparse

PLATFORMS = ("DXBC", "DXIL", "SPIRV")
SHIFTS = {"s": 100, "t": 200, "b": 300, "u": 400}
_FLAGS = (
    "WX allResourcesBound PDB embedPDB stripReflection matrixRowMajor hlsl2021 slang slangHLSL flatten ignoreConfigDir "
    "noRegShifts"
)
_WITHOUT_EFFECT_ON_BYTES = "serial continue colorize verbose compactProgress"


def add_options(parser: argparse.ArgumentParser, *, has_short_header: bool = False) -> None:
    """All but those that say where the config and the outputs are."""
    add = parser.add_argument_group("ShaderMake's options").add_argument
    add("-p", "--platform", choices=PLATFORMS)
    add("-b", "--binary", action="store_true")
    add(*["-h"] * has_short_header, "--header", action="store_true")
    add("-B", "--binaryBlob", action="store_true")
    add("-H", "--headerBlob", action="store_true")
    add("--compiler", metavar="PATH", help="its library is used, if that is beside it")
    add("-m", "--shaderModel", default="6_5", metavar="MODEL")
    add("-O", "--optimization", type=int, default=3, metavar="LEVEL")
    for short, name in (("-D", "--define"), ("-I", "--include"), ("-X", "--compilerOptions")):
        add(short, name, action="append", default=[], metavar="TEXT")
    for name in ("--spirvExt", "--relaxedInclude"):
        add(name, action="append", default=[], metavar="TEXT")
    for name in f"{_FLAGS} {_WITHOUT_EFFECT_ON_BYTES}".split():
        add(f"--{name}", action="store_true")
    add("-f", "--force", action="store_true")
    add("--vulkanMemoryLayout", choices=("dx", "gl", "scalar"))
    add("--vulkanVersion", default="1.3", metavar="VERSION")
    for kind, shift in SHIFTS.items():
        add(f"--{kind}RegShift", type=int, default=shift, metavar="N")
    for name in ("--sourceDir", "--outputExt", "--project", "--retryCount"):
        add(name, metavar="TEXT")


def with_compiler_options_joined(words: list[str]) -> list[str]:
    """The value of -X starts with a dash, which argparse takes only in the form `--name=value`."""
    remaining = iter(words)
    return [
        f"--compilerOptions={next(remaining, '')}" if word in ("-X", "--compilerOptions") else word
        for word in remaining
    ]
