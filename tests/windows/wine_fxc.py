"""DXBC through Microsoft's FXC. `.ci/wine` runs this under Wine; it runs on Windows as it is."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

import shaderlink
from shaderlink.compilers.com import Interface, take_bytes
from shaderlink.compilers.fxc.discovery import find
from shaderlink.dxil.container import debug_name, read_parts
from shaderlink.dxil.digest import digest_state
from shaderlink.writers.bundles import read_bundle

from support.shadermake_record import CALLS, RECORD, contents, words_of, write_files

REPOSITORY = Path(__file__).parents[2]
STANDARD_INCLUDES, ROW_MAJOR, SKIP_OPTIMIZATION, WARNINGS_ARE_ERRORS = c_void_p(1), 8, 4, 0x40000
PIXEL = "float4 main() : SV_Target { return %s; }\n"


class Fxc(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def directly(self, flags=0, profile="ps_5_0", **defines):
        """With FXC's own search for includes."""
        words = [each.encode() for pair in defines.items() for each in pair]
        text, macros, output, messages = (
            (self.root / "a.hlsl").read_bytes(),
            (c_char_p * (len(words) + 2))(*words),
            c_void_p(),
            c_void_p(),
        )
        name = os.fsencode(self.root / "a.hlsl")
        ctypes.CDLL(find().files[0]).D3DCompile(
            text,
            c_size_t(len(text)),
            name,
            macros,
            STANDARD_INCLUDES,
            b"main",
            profile.encode(),
            flags,
            0,
            byref(output),
            byref(messages),
        )
        output, messages = (take_bytes(each.value and Interface(each.value)) for each in (output, messages))
        return output, messages.decode().replace(f"{self.root}\\", "").replace("\\", "/").rstrip("\0\n")

    def session(self):
        self.enterContext(contextlib.chdir(self.root))
        return self.enterContext(shaderlink.Session(cache_dir=self.root / "cache", jobs=1))

    def run_command(self, *words, status=0):
        environment = {**os.environ, "SHADERLINK_CACHE_DIR": str(self.root / "cache")}
        done = subprocess.run(
            [sys.executable, *words],
            cwd=self.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_each_edit_gives_fxcs_bytes_and_messages_and_compiles_only_if_it_must(self):
        session, warns = self.session(), "float f() { float2 v = 1; return v; }\n"
        self.write({"a.hlsl": '#include "v.hlsli"\nfloat4x4 m;\n' + PIXEL % "m[0] * V"})
        for text, status in [
            ("#define V 1\n", "compiled"),
            ("// A comment.\n\n#define  V /* and */ 1\n#define UNUSED\n", "cached"),
            ("#define V 1.0000001\n", "compiled"),
            ("#define V 1\n#pragma pack_matrix(row_major)\n", "compiled"),
            ("#define V 1\n#define R row_major\n#pragma pack_matrix(R)\n", "compiled"),
            ("#define V 1\n#/**/pragma pack_matrix(row_major)\n", "compiled"),
            (f"#define V 1\n{warns}", "compiled"),
            (f"\n\n#define V 1\n{warns}", "cached"),
            (f"#define V 1\n   {warns}", "compiled"),
            (f"#define V 1\n#pragma warning(disable: 3206)\n{warns}", "compiled"),
            (f"#define V 1\n#/**/pragma warning(error: 3206)\n{warns}", "failed"),
            ("#define V 1\n#define V 1 + 0\n#undef V\n#define V 1\n", "compiled"),
            ("#define V 1\nfloat unused() { return nonsense; }\n", "failed"),
        ]:
            with self.subTest(text):
                self.write({"v.hlsli": text})
                result = session.compile("a.hlsl", target="dxbc", profile="ps_5_0")
                self.assertEqual((result.binary, result.messages, result.status), (*self.directly(), status))

    def test_arguments_and_files_that_fxc_alone_would_refuse(self):
        session = self.session()
        self.write({"a.hlsl": "static const float v = 2;\nfloat4x4 m;\n" + PIXEL % "m[0] * v * N"})
        expected = self.directly(ROW_MAJOR | SKIP_OPTIMIZATION | WARNINGS_ARE_ERRORS, "ps_4_0", N="3")[0]
        self.write({
            "a.hlsl": '#include <h.hlsli>\n#include "h.hlsli"\n#include "empty.hlsli"\nfloat4x4 m;\n' + PIXEL % "m[0] * v * N",
            "inc é/h.hlsli": '#pragma once\r\n#include "sub/b.hlsli"'.encode("utf-8-sig"),
            "inc é/sub/b.hlsli": '#include "c.hlsli"',
            "inc é/sub/c.hlsli": "static const float v = 2;",
            "empty.hlsli": "",
        })  # fmt: skip
        keys = {
            "target": "dxbc",
            "profile": "ps_4_0",
            "include_dirs": "inc é",
            "args": ["/Zpr", "-WX"],
            "dxbc_args": ["-Od", "-DN=3"],
        }
        self.assertEqual(session.compile("a.hlsl", **keys).binary, expected)
        self.write({"h.hlsli": "#pragma once\nfloat v;"})  # It now stands in front of the other, for the quoted name.
        self.assertIn("/h.hlsli or h.hlsli(2,7): error X3003", session.compile("a.hlsl", **keys).messages)

    def test_the_example_with_reflection_a_pdb_and_the_commands(self):
        config = f"include: ['{REPOSITORY / 'configs/game.yaml'}']\nvariants: {{d3d11: {{outputs: [binary, reflection, c-header], args: [-Qstrip_reflect]}}}}"
        self.write({"shaderlink.yaml": config})
        self.assertIn("8 compiled", self.run_command("-m", "shaderlink", "build", "--variant", "d3d11", "--out", "out"))
        self.run_command("-m", "shaderlink", "verify", "--variant", "d3d11", "--out", "out")
        binary, facts = (
            (self.root / "out/mesh_ps.dxbc").read_bytes(),
            json.loads((self.root / "out/mesh_ps.json").read_bytes()),
        )
        self.assertEqual((digest_state(binary), "RDEF" in read_parts(binary)), ("valid", False))
        self.assertIn(binary, dict(read_bundle((self.root / "out/shaders.pack").read_bytes())[1]).values())
        self.assertEqual(
            [(each["name"], each["kind"]) for each in facts["resources"]],
            [("linearSampler", "Sampler"), ("albedoMap", "Texture2D"), ("Frame", "ConstantBuffer")],
        )
        self.assertEqual(
            facts["resources"][2]["members"][:2],
            [
                {"name": "viewProjection", "offset": 0, "type": "float4x4", "row_major": False},
                {"name": "cameraPosition", "offset": 64, "type": "float3"},
            ],
        )
        self.assertEqual(
            [each["type"] for each in facts["entries"][0]["inputs"]], ["float4", "float3", "float3", "float2"]
        )
        entries = [
            json.loads((self.root / f"out/{each}.json").read_bytes())["entries"][0] for each in ("tonemap", "terrain")
        ]
        self.assertEqual(
            (entries[0]["thread_group_size"], entries[1]["patch_constants"][0]["semantic"]),
            ([8, 8, 1], "SV_TessFactor"),
        )

        source = "struct S { float a; int2 b[3]; }; StructuredBuffer<S> s;\n" + PIXEL % "s[0].b[1].x"
        self.write(
            {
                "a.hlsl": source,
                "debug.yaml": "shaders: {a: {source: a.hlsl, profile: ps_5_0, target: dxbc, outputs: [binary, pdb]}}",
            }
        )
        self.run_command("-m", "shaderlink", "build", "debug.yaml", "--out", "debug")
        binary = (self.root / "debug/a.dxbc").read_bytes()
        self.assertEqual((digest_state(binary), debug_name(read_parts(binary))), ("valid", "a.pdb"))
        self.assertTrue((self.root / "debug/a.pdb").read_bytes().startswith(b"Microsoft C/C++ MSF"))
        (resource,) = json.loads(self.run_command("-m", "shaderlink", "inspect", "--json", "debug/a.dxbc"))["resources"]
        self.assertEqual(
            (resource["stride"], resource["members"][1]), (28, {"name": "b", "offset": 4, "type": "int2", "array": [3]})
        )
        self.assertIn("ld_structured", self.run_command("-m", "shaderlink", "inspect", "-d", "debug/a.dxbc"))

    def test_shadermakes_platform(self):
        self.write({"a.hlsl": PIXEL % "N", "s.cfg": "a.hlsl -T ps -m 6_2 -O 1 -D N={1,2}\nnone.hlsl -T lib"})
        self.run_command(
            "-c",
            "from shaderlink.cli.shadermake import run; run()",
            "-p",
            "DXBC",
            "-B",
            "-H",
            "-c",
            "s.cfg",
            "-o",
            "out",
        )
        self.assertEqual(
            read_bundle((self.root / "out/a.dxbc").read_bytes())[1],
            [(f"N={each}", self.directly(N=each)[0]) for each in "12"],
        )
        self.assertIn(b"g_a_dxbc[]", (self.root / "out/a.dxbc.h").read_bytes())

    def as_the_program(self, command):
        """What `fxc` makes of a command that ShaderMake gave it. The bits are those of d3dcompiler.h."""
        bits = {
            "-Od": SKIP_OPTIMIZATION,
            "-Zpr": ROW_MAJOR,
            "-O2": 0xC000,
            "-O3": 0x8000,
            "-Gis": 0x2000,
            "-Gfp": 0x400,
        }
        value, switches = re.fullmatch(r"-T cs_5_0 -E main -D Q=(\d) -I inc (.*) fx/a.cs.hlsl", command).groups()
        flags = sum(bits[each] for each in switches.split() if each != "-Qstrip_reflect")
        shader = self.directly(flags, "cs_5_0", Q=value)[0]
        if "-Qstrip_reflect" not in switches:
            return shader
        ctypes.CDLL(find().files[0]).D3DStripShader(shader, c_size_t(len(shader)), 1, byref(stripped := c_void_p()))
        return take_bytes(Interface(stripped.value))

    def test_the_calls_that_the_real_shadermake_answered(self):
        def without_hash(name):  # The record has the hashes of Linux.
            return re.sub("[0-9A-F]{8}", "", name)

        write_files(self.root)
        shutil.copy(self.root / "src/fx/a.cs.hlsl", self.root / "a.hlsl")
        shutil.copy(self.root / "src/inc/k.hlsli", self.root / "k.hlsli")
        for call in (each for each in CALLS if "DXBC" in each):
            with self.subTest(call):
                shutil.rmtree(self.root / "out", ignore_errors=True)
                self.run_command("-c", "from shaderlink.cli.shadermake import run; run()", *words_of(call))
                self.assertCountEqual(
                    [(without_hash(name), *rest) for name, rest in contents(self.root / "out").items()],
                    [
                        (without_hash(name), opening, [(key, self.as_the_program(each)) for key, each in commands])
                        for name, (opening, commands) in json.loads(RECORD.read_text())[call].items()
                    ],
                )


if __name__ == "__main__":
    unittest.main()
