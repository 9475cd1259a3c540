"""The server behind its named pipe, and the stand-in over Microsoft's DXC. `.ci/wine` builds what is in STAND_IN."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from distlib.scripts import ScriptMaker

from shaderlink.cache.statistics import read_statistics
from shaderlink.compilers.dxc.discovery import find as find_dxc

from support.stand_in_calls import EITHER, FILES, PASSED_ON, SERVED, call

LAUNCHER = (sys.executable, "-c", "from shaderlink.launcher.dxc import run; run()")
HANGING = """RWBuffer<float> b; float4 main(float x : X) : SV_Target {
    [unroll] for (int i = 0; i < 1000; i++) [unroll] for (int j = 0; j < 1000; j++) x = sin(x + b[i * j]); return x; }"""


class Server(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        for name, content in FILES.items():
            (self.root / "packed" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / "packed" / name).write_bytes(content)
        ScriptMaker(None, str(self.root / "scripts")).make("shaderlink = shaderlink.cli:run")
        self.environment = os.environ | {
            "SHADERLINK_CACHE_DIR": str(self.root / "cache"),
            "PATH": f"{self.root / 'scripts'};{os.environ['PATH']}",
        }
        self.addCleanup(self.shaderlink, "server", "stop")

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=self.root, env=self.environment, **pipes)

    def output_of(self, *command, given=b""):
        output, errors = (process := self.start(*command)).communicate(given)
        self.assertEqual(process.returncode, 0, errors)
        return output.decode("latin-1").replace("\r\n", "\n")

    def shaderlink(self, *words):
        return self.output_of(sys.executable, "-m", "shaderlink", *words)

    def counted(self, name):
        return read_statistics(str(self.root / "cache"))[name]

    def seen(self, library, calls, threads=1):
        engine = Path(os.environ["STAND_IN"], "engine.exe")
        return self.output_of(engine, library, str(threads), given="\n".join(calls).encode()).split("end\n")[:-1]

    def test_the_stand_in_gives_all_that_the_real_library_gives(self):
        stand_in = shutil.copytree(os.environ["STAND_IN"], self.root / "stand in") / "dxcompiler.dll"
        calls, self.maxDiff = [*SERVED, *PASSED_ON, *EITHER], None
        expected = self.seen(Path(os.environ["STAND_IN"], "dxcompiler-real.dll"), calls)
        for threads in (1, 8):
            hits = self.counted("hits at level 1")
            for line, ours, theirs in zip(calls, self.seen(stand_in, calls, threads), expected, strict=True):
                with self.subTest(line):
                    self.assertEqual(ours, theirs)
        self.assertGreater(self.counted("hits at level 1") - hits, len(SERVED))
        (header := self.root / "packed/inc/h.hlsli").write_bytes(header.read_bytes().replace(b"return 3", b"return 4"))
        self.assertEqual(self.seen(stand_in, [call()] * 2), expected[:1] * 2)
        self.environment["SHADERLINK_DXC"] = str(stand_in)
        self.assertIn("dxcompiler-real.dll", self.shaderlink("doctor"))
        del self.environment["SHADERLINK_DXC"]

    def test_clients_share_one_server_and_outlive_it(self):
        words = (*LAUNCHER, find_dxc().files[0], "-T", "ps_6_0", "packed/inner.hlsl", "-Fo")
        for client in [self.start(*words, f"{each}.dxil") for each in range(6)]:
            self.assertEqual((client.communicate()[1], client.returncode), (b"", 0))
        (server,) = re.findall(r"process (\d+)", self.shaderlink("server", "status"))
        os.kill(int(server), signal.SIGTERM)
        self.output_of(*words, "last.dxil")
        self.assertEqual(len({each.read_bytes() for each in self.root.glob("*.dxil")}), 1)
        self.assertEqual((self.counted("compiles"), self.counted("hits at level 1")), (1, 6))
        self.assertIn("stopped", self.shaderlink("server", "stop"))

    def test_a_client_that_is_killed_cancels_its_compile(self):
        (self.root / "a.hlsl").write_text(HANGING)
        client, deadline = self.start(*LAUNCHER, "-T", "ps_6_0", "a.hlsl", "-Fo", "a.dxil"), time.monotonic() + 60
        for awaited in ("1 under way", "0 under way"):
            while awaited not in self.shaderlink("server", "status"):
                self.assertLess(time.monotonic(), deadline)
            client.kill()
        client.communicate()
