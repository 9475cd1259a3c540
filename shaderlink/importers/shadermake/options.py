"""ShaderMake's command line. `shaderlink import` and `shaderlink-shadermake` both take it."""

from __future__ import annotations

import argparse
import re

PLATFORMS = ("DXBC", "DXIL", "SPIRV")
SHIFTS = {"s": 100, "t": 200, "b": 300, "u": 400}
OUTPUT_KINDS = ("binary", "header", "binaryBlob", "headerBlob")
_FLAGS = (
    "WX allResourcesBound PDB embedPDB stripReflection matrixRowMajor hlsl2021 slang slangHLSL flatten ignoreConfigDir "
    "noRegShifts useAPI blob"
)
_FLAGS_WITHOUT_EFFECT_ON_BYTES = "serial continue colorize verbose compactProgress useExe"
_LONG_WITH_A_VALUE = re.compile(
    r"--(platform|config|out|compiler|shaderModel|optimization|define|include|compilerOptions|spirvExt|relaxedInclude"
    r"|vulkanMemoryLayout|vulkanVersion|[stbu]RegShift|sourceDir|outputExt|project|retryCount)"
)
_SHORT_WITH_A_VALUE = re.compile(r"-[bhBHf]*[pcomODIX]")


def integer(text: str) -> int:
    """A number as ShaderMake reads one, which is as C does: `0x10` is 16, and `010` is 8. Raises ValueError."""
    return int(text, 8) if re.fullmatch(r"[+-]?0\d+", text) else int(text, 0)


def _count(text: str) -> int:
    try:
        if 0 <= (number := integer(text)) < 2**31:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0 to {2**31 - 1}")


def is_shader_model(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,4}_[0-9]{1,4}", text))


def _shader_model(text: str) -> str:
    if not is_shader_model(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shader model; write one like 6_5")
    return text


def add_options(parser: argparse.ArgumentParser, *, has_short_header: bool = False) -> None:
    """Add ShaderMake's options, except `-c` and `-o`. With `has_short_header`, `-h` means `--header`, not help."""
    add = parser.add_argument_group("ShaderMake's options").add_argument

    def add_flag(*spellings: str) -> None:
        add(*spellings, action=argparse.BooleanOptionalAction, default=False)

    add("-p", "--platform", choices=PLATFORMS)
    add_flag("-b", "--binary")
    add_flag(*(["-h", "--header"] if has_short_header else ["--header"]))
    add_flag("-B", "--binaryBlob")
    add_flag("-H", "--headerBlob")
    add("--compiler", metavar="PATH", help="the program whose library compiles")
    add("-m", "--shaderModel", type=_shader_model, default="6_5", metavar="MODEL")
    add("-O", "--optimization", type=_count, default=3, metavar="LEVEL")
    for short, name in (("-D", "--define"), ("-I", "--include"), ("-X", "--compilerOptions")):
        add(short, name, action="append", default=[], metavar="TEXT")
    for name in ("--spirvExt", "--relaxedInclude"):
        add(name, action="append", default=[], metavar="TEXT")
    for name in f"{_FLAGS} {_FLAGS_WITHOUT_EFFECT_ON_BYTES}".split():
        add_flag(f"--{name}")
    add_flag("-f", "--force")
    add("--vulkanMemoryLayout", choices=("dx", "gl", "scalar"))
    add("--vulkanVersion", default="1.3", metavar="VERSION")
    for kind, shift in SHIFTS.items():
        add(f"--{kind}RegShift", type=_count, default=shift, metavar="N")
    add("--retryCount", type=_count, metavar="N")
    for name in ("--sourceDir", "--outputExt", "--project"):
        add(name, metavar="TEXT")


def with_values_joined(words: list[str]) -> list[str]:
    """Join each option to a value that argparse would take for another option. So `-X -Od` becomes `-X-Od`."""
    joined: list[str] = []
    remaining = iter(words)
    for word in remaining:
        is_long = _LONG_WITH_A_VALUE.fullmatch(word)
        value = next(remaining, None) if is_long or _SHORT_WITH_A_VALUE.fullmatch(word) else None
        if value is None:
            joined.append(word)
        elif is_long:
            joined.append(f"{word}={value}")
        else:
            joined += [word + value] if value.startswith("-") else [word, value]
    return joined


def compiler_of(given: argparse.Namespace) -> str:
    """Which compiler --compiler names."""
    return "slang" if given.slang else "fxc" if given.platform == "DXBC" else "dxc"


def what_names_the_files(given: argparse.Namespace) -> str:
    """The options that decide which files a call writes, as text. Calls that agree in these write the same files."""
    kinds = [each for each in (*OUTPUT_KINDS, "blob") if getattr(given, each)]
    tested_by_ifdef = sorted({each for each in given.define if "=" not in each})
    return repr((given.platform, kinds, given.outputExt, given.flatten, tested_by_ifdef))
