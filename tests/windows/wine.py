"""The main job on Windows Python with Microsoft's DXC. `.ci/wine` runs this under Wine; it runs on Windows as it is."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

from shaderlink.builder.folder.folder_lock import FolderLock
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.dxil.digest import digest_state

REPOSITORY = Path(__file__).parents[2]


class Windows(unittest.TestCase):
    def setUp(self):
        self.assertEqual(sys.platform, "win32")
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.root = self.scratch / "mon jeu é 游戏"
        for name in ("configs", "examples", "site_scons"):
            shutil.copytree(REPOSITORY / name, self.root / name)
        self.header = self.root / "examples/shaders/include/fog.hlsli"
        self.environment = {
            **os.environ,
            "SHADERLINK_CACHE_DIR": str(self.scratch / "cache"),
            "PYTHONIOENCODING": "utf-8",
        }

    def python(self, *arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=self.root,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def build(self, *arguments, config="configs\\game.yaml", status=0):
        self.printed = self.python("shaderlink", "build", config, "--report", "report.json", *arguments, status=status)
        return json.loads((self.root / "report.json").read_bytes())

    def inspect(self, name):
        return json.loads(self.python("shaderlink", "inspect", "--json", f"build/shaders/{name}.dxil"))

    def edit(self, path, old, new):
        self.assertIn(old, path.read_bytes())
        path.write_bytes(path.read_bytes().replace(old, new))

    def test_the_main_job_the_chain_a_link_the_cache_and_scons(self):
        self.assertRegex(self.python("shaderlink", "doctor"), r"version +1\.9\.(.|\n)*signs +yes")
        self.assertEqual(self.build()["compiles"], 11)
        for name in ("mesh_vs", "terrain", "reflections", "shade"):
            self.assertEqual(digest_state((self.root / f"build/shaders/{name}.dxil").read_bytes()), "valid")
        self.assertEqual(self.inspect("brdf")["exports"], ["ShadeMatte", "ShadeGlossy"])
        rays = self.inspect("reflections")
        self.assertEqual((len(rays["entries"]), len(rays["subobjects"]), len(rays["resources"])), (3, 3, 3))

        def include(name):
            return (self.root / name).read_bytes() if (self.root / name).is_file() else None

        source = "examples/shaders/terrain.hlsl"
        direct = Dxc(*find_dxc().files).compile(
            include(source), [source, "-T", "hs_6_6", "-I", "examples/shaders/include"], include
        )
        self.assertEqual(direct.output, (self.root / "build/shaders/terrain.dxil").read_bytes())

        self.edit(self.header, b"\n", b" // note\r\n")
        report = self.build()
        self.assertEqual((report["compiles"], report["preprocesses"]), (0, 0))
        self.edit(self.header, b"0.02", b"0.03")
        self.assertEqual(self.build()["compiles"], 3)

        script = 'env = Environment(tools=["hlsl"])\nenv.Shaders("by scons", "configs/game.yaml")\n'
        script += 'env.Shader("one/terrain.dxil", "examples/shaders/terrain.hlsl", profile="hs_6_6", include_dirs="examples/shaders/include")'
        (self.root / "SConstruct").write_text(script)
        self.python("SCons", "-Q", "-j2")
        self.python("SCons", "-q")
        self.assertEqual(
            (self.root / "by scons/shaders.pack").read_bytes(), (self.root / "build/shaders/shaders.pack").read_bytes()
        )
        self.assertEqual((self.root / "one/terrain.dxil").read_bytes(), direct.output)
        self.assertEqual(self.build("--variant", "debug")["compiles"], 11)
        self.assertEqual(self.build(config="configs/slang.yaml")["compiles"], 2)

    def test_letter_case_drives_time_stamps_a_stuck_compiler_and_open_files(self):
        config, source, output = self.root / "one.yaml", self.root / "a.hlsl", self.root / "build/shaders/a.dxil"
        header = self.scratch / "Elsewhere/Value.hlsli"
        header.parent.mkdir()
        header.write_bytes("#pragma once\r\nstatic const float V = 1;\r\n".encode("utf-16"))
        config.write_text(
            f"include_dirs: ['{header.parent}']\nshaders: {{a: {{source: a.hlsl, profile: ps_6_0}}}}", "utf-8-sig"
        )
        source.write_text('#include "VALUE.hlsli"\n#include "Value.hlsli"\nfloat4 main() : SV_Target { return V; }')
        self.build(config="one.yaml")
        self.assertEqual(self.printed.count("differs in letter case"), 1)
        for _ in range(2):
            self.python("shaderlink", "build", "one.yaml")

        before, first = header.stat(), output.read_bytes()
        self.edit(header, b"1\0", b"2\0")
        os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
        with output.open("rb") as held:  # as a running game would
            threading.Thread(target=lambda: self.close_once_replacement_waits(held), daemon=True).start()
            self.assertIn("1 compiled", self.python("shaderlink", "build", "one.yaml"))
        self.assertNotEqual(output.read_bytes(), first)

        source.write_text("float4 main() : SV_Target { return %s; }" % "+".join(["1.0"] * 200_000))
        self.build("--timeout", "3", config="one.yaml", status=1)
        self.assertRegex(self.printed, "crashed|timed out")

    def one_shader(self):
        (self.root / "one.yaml").write_text("shaders: {a: {source: a.hlsl, profile: ps_6_0}}")
        (self.root / "a.hlsl").write_text("float uncalled() { return 1; }\nfloat4 main() : SV_Target { return 2; }")

    def test_a_dxc_whose_preprocessor_takes_a_file_name_has_every_level(self):
        self.one_shader()
        self.environment["SHADERLINK_DXC"] = os.environ["OLD_DXC"]
        self.assertRegex(self.python("shaderlink", "doctor"), r"version +1\.[67]\.")
        self.assertEqual(self.build(config="one.yaml")["compiles"], 1)
        self.edit(self.root / "a.hlsl", b"float uncalled() { return 1; }", b"")
        self.assertEqual(self.build(config="one.yaml")["compiles"], 0)
        self.edit(self.root / "a.hlsl", b"return 2", b"return 3")
        self.assertEqual(self.build(config="one.yaml")["shaders"][0]["written"], ["a.dxil"])

    def test_the_launcher_gives_dxcs_bytes_and_statuses(self):
        self.one_shader()
        launcher = [
            sys.executable,
            "-c",
            "from shaderlink.launcher.dxc import run; run()",
            "/T",
            "ps_6_0",
            "/Fo",
            "a é.dxil",
            ".\\a.hlsl",
        ]
        for value in (b"return 2", b"return 2", b"return 3", b"return nonsense"):
            (self.root / "a.hlsl").write_bytes(text := b"float4 main() : SV_Target { %s; }" % value)
            done = subprocess.run(
                launcher, cwd=self.root, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True
            )
            direct = Dxc(*find_dxc().files).compile(text, ["a.hlsl", "-T", "ps_6_0"], lambda _: None)
            self.assertEqual(done.returncode, 0 if direct.ok else 0x80004005, done.stderr)
            if direct.ok:
                self.assertEqual((self.root / "a é.dxil").read_bytes(), direct.output)
        self.assertIn(b"undeclared identifier 'nonsense'", done.stderr)

    def test_cmd_takes_a_printed_command_for_nothing_but_a_call_of_dxc(self):
        # Wine's cmd expands a line a second time after it has removed the carets, so the variable must not be set.
        values = ["a&echo>marker", "%NOT_SET%", 'say "a|b" ^ (c)', "two words"]
        defines = {f"V{index}": each for index, each in enumerate(values)}
        shaders = {"a&b": {"source": "a.hlsl", "profile": "ps_6_0", "defines": defines}}
        (self.root / "a.hlsl").write_text("float4 main() : SV_Target { return 1; }")
        (self.root / "s.yaml").write_text(json.dumps({"shaders": shaders}))
        (self.root / "words.py").write_text("import json, sys; print(json.dumps(sys.argv))")
        printed = self.python("shaderlink", "build", "s.yaml", "-v", "-q").splitlines()[0]
        self.assertIn("=^%NOT_SET^%", printed)
        line = printed.replace("dxc", f"{sys.executable} words.py", 1)
        done = subprocess.run(line, shell=True, cwd=self.root, stdin=subprocess.DEVNULL, capture_output=True)
        words = json.loads(done.stdout)
        self.assertEqual(
            [each for each in words if each[0] == "V"], [f"{name}={each}" for name, each in defines.items()]
        )
        self.assertEqual((words[-1], (self.root / "marker").exists()), ("build/shaders/a&b.dxil", False))

    def test_a_second_build_waits_for_the_output_folder(self):
        self.one_shader()
        self.assertTrue((lock := FolderLock(str(self.root / "build/shaders"))).try_acquire())
        command, pipes = [sys.executable, "-m", "shaderlink", "build", "one.yaml"], [subprocess.PIPE] * 3
        with subprocess.Popen(command, -1, None, *pipes, cwd=self.root, env=self.environment) as second:
            self.assertIn(b"waiting for another build", second.stderr.readline())
            self.assertFalse((self.root / "build/shaders/a.dxil").exists())
            lock.release()
            self.assertIn(b"1 compiled", second.communicate()[0])

    def close_once_replacement_waits(self, file):
        while not file.closed and not list(Path(file.name).parent.glob("*.tmp")):
            time.sleep(0.01)
        time.sleep(0.1)
        file.close()


if __name__ == "__main__":
    unittest.main()
