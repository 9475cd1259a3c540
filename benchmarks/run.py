"""Measures shaderlink beside its peers and prints medians and ratios. docs/performance.md explains the rows."""

import argparse
import itertools
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import team
import trees
from tools import SCRIPTS, BareDxc, Ninja, Shaderlink, ShaderMake, Tool, jobs_of, timed

import shaderlink
from shaderlink.engine.pool import cpu_count

_counter = itertools.count(2)


class Benchmark:
    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self.scratch, self.options = scratch, options
        self.peers = [Ninja, *([ShaderMake] if options.shadermake else [])]

    def tools(self, config: Path, *kinds: type[Tool]) -> dict[str, Tool]:
        return {kind.__name__: kind(config, self.scratch / f"{config.parent.name}-{kind.__name__}") for kind in kinds}

    def row(
        self, title: str, runs: dict[str, Callable[[], float]], rounds: int, before: Callable[[], object] = bool
    ) -> float:
        """Each contestant in turn, `rounds` times. Ratios are to the first. Returns its median."""
        times: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(rounds):
            before()
            for name, run in runs.items():
                times[name].append(run())
        ours, *_ = medians = [statistics.median(each) for each in times.values()]
        cells = (
            f"{name} {each:.3f} s" + (f" ({each / ours:.2f}x)" * (each is not ours))
            for name, each in zip(runs, medians, strict=True)
        )
        print(f"{title} [{rounds}]: {', '.join(cells)}", flush=True)
        return ours

    def compare(self, title: str, tools: dict[str, Tool], rounds: int, before: Callable[[], object] = bool) -> float:
        return self.row(title, {name: tool.build for name, tool in tools.items()}, rounds, before)

    def cold_and_warm(self, config: Path) -> tuple[dict[str, Tool], float]:
        tools, name = self.tools(config, Shaderlink, BareDxc, *self.peers), config.parent.name
        cold = self.compare(
            f"cold, {name}", tools, self.options.rounds, lambda: [each.reset() for each in tools.values()]
        )
        del tools["BareDxc"]
        ours, jobs = tools["Shaderlink"], jobs_of(config)
        pairs = ((ours.folder / "out" / job.id, tools["Ninja"].folder / job.id) for job in jobs)
        equal = sum(mine.read_bytes()[20:] == theirs.read_bytes()[20:] for mine, theirs in pairs)
        print(f"  {equal} of {len(jobs)} outputs are DXC's own bytes, digest aside")
        warm = self.compare(
            f"fresh checkout, {name}", {"Shaderlink": ours}, 3, lambda: shutil.rmtree(ours.folder / "out")
        )
        print(f"  {cold / warm:.1f}x faster than cold")
        return tools, cold

    def config(self) -> None:
        self.compare("no-op", self.cold_and_warm(self.options.config.resolve())[0], 5)

    def heavy(self) -> None:
        config = trees.heavy(self.scratch / "heavy")
        tools, _ = self.cold_and_warm(config)

        def edit(name: str, old: str, new: str) -> None:
            path = config.parent / name
            path.write_text(path.read_text().replace(old, new.format(next(_counter)), 1))

        self.compare("comment, heavy", tools, self.options.rounds, lambda: edit(trees.COMMON, "\n", "\n// {}\n"))
        addition = trees.EDITED_TEXT.replace("{", "{{") + "{} + "
        self.compare(
            "one function, heavy", tools, self.options.rounds, lambda: edit(trees.EDITED, trees.EDITED_TEXT, addition)
        )

    def light(self) -> None:
        config = trees.light(self.scratch / "light")
        tools, cold = self.cold_and_warm(config)
        ours = tools["Shaderlink"]
        assert isinstance(ours, Shaderlink)
        self.watch(ours)
        with team.slow_cache() as url:
            ours.build("--remote", url)
            restored = self.row(
                "restore through 20 ms, light", {"Shaderlink": lambda: ours.build("--remote", url)}, 3, ours.reset
            )
        print(f"  {restored / cold:.3f} of the cold time")

    def watch(self, ours: Shaderlink) -> None:
        """One source of the tree is saved, and the first of its four permutations is waited for."""
        source, waits = ours.root / "shaders/s0.hlsl", []
        original, command = source.read_text(), list(map(str, ours.command("--json", verb="watch")))
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
            assert watch.stdout and watch.stderr
            for _ in range(12):
                watch.stderr.readline()
                time.sleep(0.2)
                started = time.perf_counter()
                source.write_text(original.replace("return v", f"return v + {next(_counter)}"))
                watch.stdout.readline()
                waits.append(time.perf_counter() - started)
                for _ in range(3):
                    watch.stdout.readline()
            watch.terminate()
        report = shaderlink.build(ours.config, out=ours.folder / "out", cache_dir=ours.folder / "cache")
        compile_time = min(each.seconds for each in report.shaders if each.name == "s0")
        print(
            f"watch, light: {statistics.median(waits):.3f} s from save to output; the compile is {compile_time:.3f} s"
        )

    def no_op(self) -> None:
        config = trees.trivial(self.scratch / "many", 10_000)
        ours, ninja = tools = self.tools(config, Shaderlink, Ninja).values()
        for tool in (*tools, ours):
            tool.build()
        self.compare("no-op, 10,000", {"Shaderlink": ours, "Ninja": ninja}, 9)
        opening = "import shaderlink\nenv = Environment(tools=[shaderlink.scons.generate])\n"
        opening += f"env['SHADERLINK_CACHE_DIR'] = '{ours.folder}/cache'\n"
        pairs = [(job.id, str(config.parent / job.source)) for job in jobs_of(config)]
        scripts = {
            "env.Shaders": f"env.Shaders('out', '{config}')",
            "empty action": "def touch(target, source, env): open(str(target[0]), 'w').close()\n"
            "touch = Builder(action=Action(touch, None))\n"
            "import json\nfor name, source in json.load(open('pairs.json')):\n    touch(env, 'out/' + name, source)",
            "env.ShaderPack": f"env.ShaderPack('out/all.pack', '{config}')",
        }
        runs = {}
        for name, script in scripts.items():
            (folder := self.scratch / name).mkdir()
            (folder / "SConstruct").write_text(opening + script)
            (folder / "pairs.json").write_text(json.dumps(pairs))
            runs[name] = lambda folder=folder: timed(SCRIPTS / "scons", "-Q", cwd=folder)[0]
            runs[name]()
        self.row("no-op under SCons, 10,000", runs, 3)

    def scale(self) -> None:
        """Most jobs differ only on an unused axis, so that the first build need not compile them all."""
        for copies in (1, 10):
            config = trees.generate(self.scratch / f"scale{copies}", sources=10, permutations=10, functions=2, steps=0)
            config.write_text(config.read_text().replace("{VARIANT", f"{{IDLE: {list(range(100 * copies))}, VARIANT"))
            ours = Shaderlink(config, self.scratch / f"scale{copies}-out")
            first = timed(*ours.command(), cwd=ours.root)
            planned = timed(*ours.command("--report", ours.folder / "report.json"), cwd=ours.root)
            ours.build()
            stamped = min(timed(*ours.command(), cwd=ours.root) for _ in range(3))
            cells = (
                f"{name} {seconds:.2f} s, {memory:.0f} MB"
                for name, (seconds, memory) in zip(
                    ("first build", "planned no-op", "no-op"), (first, planned, stamped), strict=True
                )
            )
            print(f"{len(jobs_of(config)):,} shaders: {'; '.join(cells)}", flush=True)

    def cluster(self) -> None:
        config = trees.light(self.scratch / "farmed", 400)
        with team.cluster(self.scratch) as address:
            os.environ["SHADERLINK_CLUSTER"] = address
            before = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
            report = shaderlink.build(config, out=self.scratch / "farmed-out", cache_dir=self.scratch / "farmed-cache")
            after = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
            del os.environ["SHADERLINK_CLUSTER"]
        main, workers = (1000 * (sum(b[:2]) - sum(a[:2])) / report.compiles for a, b in zip(before, after, strict=True))
        print(f"cluster, CPU for each remote job: {main:.1f} ms in the client, {workers:.1f} ms preprocessing")
        print(f"  a client keeps {500 / main:.0f} workers busy with compiles of 0.5 s, {30 / main:.0f} with 30 ms")

    def passes(self) -> None:
        """Four cuts of one library on one worker. The first, which also warms it up, is left out."""
        entry = "{source: a.hlsl, profile: lib_6_6, pipeline: [internalize: {exports: ['*%d']}, remove-dead]}"
        for count in (200, 2000):
            (folder := self.scratch / f"library{count}").mkdir()
            functions = (f"export float f{n}(float x) {{ return x * {n + 2}; }}\n" for n in range(count))
            (folder / "a.hlsl").write_text("".join(functions))
            (folder / "a.yaml").write_text("shaders:\n" + "".join(f"  s{n}: {entry % n}\n" for n in range(4)))
            timed(SCRIPTS / "shaderlink", "build", "a.yaml", "-j1", "--cache-dir=c", "--trace=t.json", cwd=folder)
            events = json.loads((folder / "t.json").read_text())["traceEvents"]
            seconds = [each["dur"] / 1e6 for each in events if each.get("cat") == "Transform"]
            print(f"passes and checks over {count} functions: {statistics.median(seconds[1:]):.3f} s", flush=True)


SUITES = ["heavy", "light", "no_op", "scale", "cluster", "passes"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--config", type=Path, help="measure this config instead of the generated trees")
    parser.add_argument("--shadermake", type=Path, help="the ShaderMake program")
    parser.add_argument("--rounds", type=int, default=3, help="of the rows that compile (default: 3)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        Ninja.runner, ShaderMake.program = Path(temporary, "runner"), arguments.shadermake
        subprocess.run(
            ["cc", "-O2", "-std=gnu11", Path(__file__).with_name("runner.c"), "-o", Ninja.runner, "-ldl"], check=True
        )
        print(f"{cpu_count()} cores; [n] is the number of rounds; (x) is a peer's time over the first column's")
        for suite in ["config"] if arguments.config else arguments.only:
            getattr(Benchmark(Path(temporary), arguments), suite)()
