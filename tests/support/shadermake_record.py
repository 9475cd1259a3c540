"""What the real ShaderMake does with each of its options: the files that it writes, and the command behind each shader.

No package carries ShaderMake, so `shadermake_record.json` keeps its answers, and the tests run the recorded commands
through the real compilers. After a change to the calls below, record again on Linux:

    python tests/support/shadermake_record.py PATH/TO/ShaderMake
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from shaderlink.writers.bundles import read_bundle

RECORD = Path(__file__).with_suffix(".json")
KERNEL = """#include "k.hlsli"
#ifndef Q
#define Q 0
#endif
struct Item { float weight; float3 at; float parts[2]; float4x4 turn; };
cbuffer Settings : register(b1) { Item settings; };
RWStructuredBuffer<Item> items : register(u2);
Texture2D image : register(t1);
SamplerState nearest : register(s3);
void work(uint i, float sum) {
    for (int k = 0; k < 4; k++) sum += items[k + i].weight * settings.parts[k & 1];
    half read = (half)image.SampleLevel(nearest, sum, Q + 0).x;
    items[0].weight = sum + mul(settings.turn, settings.at.xyzz).x + read * read;
}
[numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID) { work(i, K); }
[numthreads(2, 1, 1)] void other(uint i : SV_DispatchThreadID) { work(i, 2 * K); }
"""
FILES = {
    **dict.fromkeys(("src/fx/a.cs.hlsl", "src/fx/b.slang", "up/c.hlsl", "up/fx/a.cs.hlsl"), KERNEL),
    "src/inc/k.hlsli": "#define K 3",
    "inc/k.hlsli": "#define K 5",
    "src/one.cfg": "fx/a.cs.hlsl -T cs",
    "src/slang.cfg": "fx/b.slang -T cs\nfx/a.cs.hlsl -T cs -E other -D Q=2 -O1 --compilerOptionsSPIRV -fvk-use-dx-layout",
    "src/fxc.cfg": "fx/a.cs.hlsl -T cs -m 6_2 -D Q={1,2} --compilerOptionsDXIL -Zpr\nabsent.hlsl -T {lib,ms,as}",
    "src/lines.cfg": """
        // Each option of a line, in both spellings.
        fx/a.cs.hlsl -T cs -D Q={,1} -D A=0
        fx/a.cs.hlsl -Tcs -DQ=2 -O1 --compilerOptionsDXIL -Zpr --compilerOptionsSPIRV "-Zpr -fvk-use-dx-layout"
        fx/a.cs.hlsl --profile cs --entryPoint other --optimization 0 --shaderModel 6_0 --outputSuffix _x
        ../up/c.hlsl -T cs -E {main,other} -m 6_1 -s .y
        #ifdef TOOLS
            ../up/c.hlsl -T cs -o tools --define=Q=3
            #if 0
                absent.hlsl -T cs
            #else
                ../up/c.hlsl -T cs --output=more/tools
            #endif
        #endif
        #ifdef TOOLS // This comment is a part of the name.
            absent.hlsl -T cs
        #endif
        """,
}
CALLS = [
    "-c src/lines.cfg -p DXIL --binary --header --define TOOLS",
    "-c src/lines.cfg -p DXIL --binaryBlob --flatten --outputExt .bin -D TOOLS=1",
    "-c src/lines.cfg -p SPIRV -b --headerBlob --noRegShifts",
    "--config src/one.cfg --platform DXIL -b --allResourcesBound --matrixRowMajor --stripReflection --WX --hlsl2021",
    "-c src/one.cfg -p DXIL -b --shaderModel 6_1 --optimization 0 -D Q=4 --include ../inc",
    "-c src/one.cfg -p DXIL -b -O2 --compilerOptions '-Gis -HV 2018' -X -Qstrip_reflect",
    "-c src/one.cfg -p DXIL -b --sourceDir ../up -O7",
    "-c src/one.cfg -p DXIL -b --sourceDir up --ignoreConfigDir",
    "-c src/one.cfg -p DXIL -b --PDB",
    "-c src/one.cfg -p DXIL -b --embedPDB",
    "-c src/one.cfg -p DXIL -b --force --project p --relaxedInclude k.hlsli --serial --continue --colorize --verbose "
    "--retryCount 1 --compactProgress --slangHLSL",
    "-c src/one.cfg -p SPIRV -b --stripReflection",
    "-c src/one.cfg -p SPIRV -b --sRegShift 0 --tRegShift 20 --bRegShift 40 --uRegShift 60 --vulkanVersion 1.1 "
    "--vulkanMemoryLayout scalar --spirvExt SPV_GOOGLE_hlsl_functionality1 --spirvExt SPV_GOOGLE_user_type -X -fspv-reflect",
    "-c src/one.cfg -p SPIRV -b --PDB --noRegShifts",
    "-c src/slang.cfg -p DXIL -b --slang --stripReflection --allResourcesBound --hlsl2021",
    "-c src/slang.cfg -p DXIL -B --slang --slangHLSL --matrixRowMajor -m 6_0 -O0",
    "-c src/slang.cfg -p SPIRV -b --slang --vulkanVersion 1.1 --vulkanMemoryLayout scalar --tRegShift 20",
    "-c src/slang.cfg -p SPIRV -b --slang --noRegShifts --vulkanMemoryLayout gl --embedPDB -X -O0",
    "-c src/fxc.cfg -p DXBC -BH",
    "-c src/fxc.cfg -p DXBC -b -O0 --matrixRowMajor --stripReflection",
    "-c src/fxc.cfg -p DXBC -b -O2 -X '-Gis -Gfp'",
]

# In the compiler's place, this writes the arguments that it got into the file that it was asked for.
WRITES_ITS_ARGUMENTS = r"""#!/bin/sh
for word; do case $before in -Fo | -o) out=$word ;; esac; before=$word; done
printf '%s\n' "$@" >"$out"
"""


def write_files(root):
    for name, text in FILES.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_bytes(text.encode())


def words_of(call):
    return [*shlex.split(call), "-I", "inc", "--out", "out"]


def contents(folder):
    """By file, the two lines that open a header, and the shaders by their keys in a blob, or else by ""."""
    found = {}
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        if {".shaderlink", "PDB"}.isdisjoint(path.relative_to(folder).parts):
            data, opening = path.read_bytes(), ""
            if header := re.fullmatch(rb"(// .*\nconst .*\{)([\d,\s]*)\n\};\n", data):
                opening, data = header[1].decode(), bytes(map(int, header[2].split(b",")[:-1]))
            shaders = read_bundle(data)[1] if data.startswith(b"NVSP") else [("", data)]
            found[path.relative_to(folder).as_posix()] = opening, shaders
    return found


def _command(written, root):
    """Without the output, and with paths that start at the config's folder."""
    words = written.decode().replace(f"{root}/src/", "").replace(f"{root}/", "../").splitlines()
    output = words.index("-Fo" if "-Fo" in words else "-o")
    return " ".join(each for each in words[:output] + words[output + 2 :] if each != "-nologo")


def _answer(program, call):
    with tempfile.TemporaryDirectory() as root:
        write_files(root)
        (compiler := Path(root, "compiler")).write_text(WRITES_ITS_ARGUMENTS)
        compiler.chmod(0o755)
        subprocess.run([program, *words_of(call), "--compiler", compiler], cwd=root, check=True)
        return {
            name: [opening, [[key, _command(written, root)] for key, written in shaders]]
            for name, (opening, shaders) in contents(Path(root, "out")).items()
        }


def record(program):
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    options = re.findall(r"^ +(?:-\w, )?(--\w+)", usage, re.MULTILINE)
    rows = [f'"options": {json.dumps(options)}']
    for call in CALLS:
        files = (f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in _answer(program, call).items())
        rows.append(f"{json.dumps(call)}: {{\n" + ",\n".join(files) + "\n}")
    RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
