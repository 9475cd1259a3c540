"""Measures shaderlink beside its peers and prints medians and ratios. docs/performance.md explains the rows."""

import argparse
import functools
import itertools
import json
import multiprocessing
import os
import resource
import shlex
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import team
import trees
from measure import row, timed
from tools import SCRIPTS, BareDxc, Ninja, Shaderlink, ShaderMake, Tool, jobs_of, prepare, set_aside
from watching import watch

import shaderlink
from shaderlink.run.pool import cpu_count

SUITES = ["heavy", "light", "no_op", "scons", "scale", "cluster", "passes"]
_QUICK_ROUNDS = 9

_edit_numbers = itertools.count(2)


def editor(path: Path, old: str, new: str) -> Callable[[], None]:
    """Each call saves the file as it is now with `old` replaced once. `{}` in `new` is a number never used before."""
    original = path.read_bytes()
    if old.encode() not in original:
        raise SystemExit(f"{path} does not contain {old!r}")

    def save() -> None:
        path.write_bytes(original.replace(old.encode(), new.replace("{}", str(next(_edit_numbers))).encode(), 1))

    return save


def compare(title: str, tools: list[Tool], rounds: int, before: Callable[[], object] = bool) -> float:
    return row(title, {tool.name: tool.build for tool in tools}, rounds, before)


class Benchmark:
    def __init__(self, scratch: Path, options: argparse.Namespace) -> None:
        self.scratch, self.options = scratch, options

    def contestants(self, config: Path) -> tuple[Shaderlink, list[Tool]]:
        def made(kind: type[Tool]) -> Tool:
            return kind(config, self.scratch / f"{config.parent.name}-{kind.name}")

        return made(Shaderlink), [made(kind) for kind in (Ninja, *([ShaderMake] if self.options.shadermake else []))]

    def cold_and_warm(self, name: str, ours: Shaderlink, peers: list[Tool]) -> float:
        jobs, bare, shares = jobs_of(ours.config), BareDxc(ours.config, self.scratch / "bare"), []

        def build_cold() -> float:
            seconds = ours.build()
            shares.append(sum(ours.compile_seconds().values()) / cpu_count() / seconds)
            return seconds

        runs = {ours.name: build_cold} | {tool.name: tool.build for tool in (bare, *peers)}
        cold = row(f"cold, {name}", runs, self.options.rounds, lambda: [each.reset() for each in (ours, *peers)])
        pairs = ((ours.out / job.id, peers[0].folder / job.id) for job in jobs if "binary" in job.formats)
        equal = [mine.read_bytes()[20:] == theirs.read_bytes()[20:] for mine, theirs in pairs]
        print(f"  {sum(equal)} of {len(equal)} outputs are DXC's own bytes, digest aside")
        if ours.compiles == len(jobs):  # else some share one compile, whose time each of them reports
            print(f"  shaderlink's cores spent {statistics.median(shares):.1%} of the wall time inside compiles")
        warm = compare(f"fresh checkout, {name}", [ours], _QUICK_ROUNDS, lambda: set_aside(ours.out))
        print(f"  {cold / warm:.1f}x faster than cold")
        return cold

    def edited(self, title: str, ours: Shaderlink, peers: list[Tool], edit: Callable[[], None]) -> None:
        compare(title, [ours, *peers], self.options.rounds, edit)
        print(f"  shaderlink compiled {ours.compiles}")

    def config(self) -> None:
        ours, peers = self.contestants(self.options.config.resolve())
        self.cold_and_warm(ours.root.name, ours, peers)
        compare("no-op", [ours, *peers], _QUICK_ROUNDS)
        originals = {Path(file): Path(file).read_bytes() for file, _, _ in self.options.edit}
        try:
            for file, old, new in self.options.edit:
                self.edited(f"{file}: {new!r}", ours, peers, editor(Path(file), old, new))
        finally:
            for path, content in originals.items():
                path.write_bytes(content)

    def heavy(self) -> None:
        ours, peers = self.contestants(trees.heavy(self.scratch / "heavy"))
        self.cold_and_warm("heavy", ours, peers)
        self.edited("comment, heavy", ours, peers, editor(ours.root / trees.COMMON, *trees.COMMENT_EDIT))
        edit_function = editor(ours.root / trees.SHARED, *trees.FUNCTION_EDIT)
        self.edited("one function, heavy", ours, peers, edit_function)
        watch("a source, heavy", ours, editor(ours.root / trees.SOURCE, *trees.SOURCE_EDIT), 15)
        watch("a shared function, heavy", ours, edit_function, 3)

    def light(self) -> None:
        ours, peers = self.contestants(trees.light(self.scratch / "light"))
        cold = self.cold_and_warm("light", ours, peers)
        watch("a source, light", ours, editor(ours.root / trees.SOURCE, *trees.SOURCE_EDIT), 15)
        with team.slow_cache() as url:
            build = functools.partial(ours.build, "--remote", url)
            build()
            restored = row("restore through 20 ms, light", {ours.name: build}, 5, ours.reset)
        print(f"  {restored / cold:.3f} of the cold time")

    def no_op(self) -> None:
        ours, peers = self.contestants(trees.trivial(self.scratch / "many", 10_000))
        for tool in (ours, *peers):
            tool.build()
        compare("no-op, 10,000", [ours, *peers], _QUICK_ROUNDS)

    def scons(self) -> None:
        ours = Shaderlink(trees.trivial(self.scratch / "nodes", 10_000), self.scratch / "nodes-out")
        ours.build()
        opening = "import shaderlink\nenv = Environment(tools=[shaderlink.scons.generate])\n"
        opening += f"env['SHADERLINK_CACHE_DIR'] = '{ours.folder}/cache'\n"
        pairs = [(job.id, str(ours.root / job.source)) for job in jobs_of(ours.config)]
        scripts = {
            "env.Shaders": f"env.Shaders('out', '{ours.config}')",
            "empty action": "def touch(target, source, env): open(str(target[0]), 'w').close()\n"
            "touch = Builder(action=Action(touch, None))\n"
            "import json\nfor name, source in json.load(open('pairs.json')):\n    touch(env, 'out/' + name, source)",
            "env.ShaderPack": f"env.ShaderPack('out/all.pack', '{ours.config}')",
        }
        runs = {}
        for name, script in scripts.items():
            (folder := self.scratch / name).mkdir()
            (folder / "SConstruct").write_text(opening + script)
            (folder / "pairs.json").write_text(json.dumps(pairs))
            runs[name] = lambda folder=folder: timed(SCRIPTS / "scons", "-Q", cwd=folder).seconds
            runs[name]()
        row("no-op under SCons, 10,000", runs, _QUICK_ROUNDS)

    def scale(self) -> None:
        """Most jobs differ only on an unused axis, so that the first build need not compile them all."""
        tools = {}
        for count in (100_000, 10_000):
            config = trees.trivial(self.scratch / f"scale{count}", 100)
            config.write_text(config.read_text().replace("{VARIANT", f"{{IDLE: {list(range(count // 100))}, VARIANT"))
            ours = tools[f"{count:,}"] = Shaderlink(config, self.scratch / f"scale{count}-out")
            ours.build()
            print(f"first build of {count:,}: {ours.last.seconds:.1f} s, {ours.last.megabytes:.0f} MB")
        # A report needs the plan, so the stamp cannot answer.
        for title, extra in (("planning and checking", ["--report", self.scratch / "report.json"]), ("no-op", [])):
            row(title, {name: functools.partial(ours.build, *extra) for name, ours in tools.items()}, 5)
            print(f"  {' and '.join(f'{ours.last.megabytes:.0f} MB' for ours in tools.values())}")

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
        def second_cut(config: Path) -> float:
            """The first warms the worker up."""
            set_aside(config.parent / "built")
            places = ["--cache-dir=built/cache", "--out=built/out", "--trace=trace.json"]
            timed(SCRIPTS / "shaderlink", "build", "-j1", *places, cwd=config.parent)
            events = json.loads((config.parent / "trace.json").read_text())["traceEvents"]
            return [each["dur"] / 1e6 for each in events if each.get("cat") == "Transform"][1]

        configs = {f"{count:,} functions": trees.library(self.scratch / f"lib{count}", count) for count in (200, 2000)}
        row("passes and their checks", {name: functools.partial(second_cut, each) for name, each in configs.items()}, 9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--config", type=Path, help="measure this config instead of the generated trees")
    parser.add_argument(
        "--edit",
        nargs=3,
        action="append",
        default=[],
        metavar=("FILE", "OLD", "NEW"),
        help="with --config, also time this edit; {} in NEW is a new number each round. FILE is put back at the end",
    )
    parser.add_argument("--shadermake", type=Path, help="the ShaderMake program")
    parser.add_argument(
        "--shadermake-args", default="", help="such as --relaxedInclude=x.h, since it follows inactive includes too"
    )
    parser.add_argument("--rounds", type=int, default=3, help="of the rows that compile (default: 3)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        ShaderMake.program = options.shadermake and options.shadermake.resolve()
        ShaderMake.extra_arguments = shlex.split(options.shadermake_args)
        print(f"{cpu_count()} cores. Each line has the median, the range, and the median over that of the first line.")
        for suite in ["config"] if options.config else options.only:
            # A process of its own, because a child's peak memory starts at its parent's.
            run = getattr(Benchmark(Path(scratch), options), suite)
            (process := multiprocessing.get_context("fork").Process(target=run)).start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
