"""The user's own compilers on Windows. `.ci/wine` runs this under Wine; it runs on Windows as it is."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from shaderlink.compilers.dxc.discovery import find as find_dxc

LAUNCHER = (sys.executable, "-c", "from shaderlink.launcher.dxc import run; run()")
DLL_FOR_X86 = b"MZ" + bytes(58) + struct.pack("<I4sH", 64, b"PE\0\0", 0x14C) + bytes(100)


class Choice(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (self.root / "a.hlsl").write_text("float4 main() : SV_Target { return 2; }")

    def run_here(self, *command, status=0, **variables):
        done = subprocess.run(
            command,
            cwd=self.root,
            env={**os.environ, "SHADERLINK_CACHE_DIR": str(self.root / "cache"), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def program(self, path):
        """Discovery reads only a program's header, so any program can stand where dxc.exe would."""
        (self.root / path).parent.mkdir(parents=True)
        return Path(shutil.copy(sys.executable, self.root / path))

    def test_a_named_dxc_compiles_or_is_an_error(self):
        self.program("vcpkg/tools/directx-dxc/dxc.exe")
        command = (*LAUNCHER, "vcpkg\\tools\\directx-dxc\\dxc", "/T", "ps_6_0", "a.hlsl")
        self.assertIn("there is no dxcompiler.dll near", self.run_here(*command, status=1).stderr)
        shutil.copytree(
            Path(os.environ["OLD_DXC"]).parent, self.root / "vcpkg/bin", ignore=shutil.ignore_patterns("*.so")
        )
        self.assertRegex(self.run_here(*command).stdout, r"!dx\.valver(.|\n)*= !\{i32 1, i32 [67]\}")

    def test_a_dxc_on_path_for_x86_is_passed_over(self):
        (folder := self.program("x86/dxc.exe").parent).joinpath("dxcompiler.dll").write_bytes(DLL_FOR_X86)
        done = self.run_here(*LAUNCHER, "/T", "ps_6_0", "a.hlsl", PATH=f"{folder};{os.environ['PATH']}")
        self.assertRegex(done.stderr, r"is for Windows on x86, .*\(from the extra 'dxc'\) is used instead")

    def test_a_slang_of_2025_gives_the_bytes_of_its_slangc(self):
        slangc = str(Path(os.environ["OLD_SLANGS"], "2025.11.1/slangtorch/bin/slangc.exe").absolute())
        (self.root / "a.slang").write_text(
            "import glsl;\nfloat4 main(float2 at : X) : SV_Target { return mod(at, 2.0).xyxy; }"
        )
        (self.root / "shaderlink.yaml").write_text("shaders: {a: {source: a.slang, profile: ps_6_0}}")
        self.run_here(sys.executable, "-m", "shaderlink", "build", "--out", "out", SHADERLINK_SLANG=slangc)
        words = ("-profile", "ps_6_0", "-entry", "main", "-target", "dxil", "-o", "theirs.dxil")
        self.run_here(slangc, "a.slang", *words, "-dxc-path", os.path.dirname(find_dxc().files[0]))
        self.assertEqual((self.root / "out/a.dxil").read_bytes(), (self.root / "theirs.dxil").read_bytes())


if __name__ == "__main__":
    unittest.main()
