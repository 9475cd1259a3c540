"""Replays a git history commit by commit, through each way in and beside its peer.

After each commit every output is held against ninja's, which is DXC's own. docs/performance.md explains the columns.
"""

import argparse
import collections
import contextlib
import csv
import functools
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import chart
from tools import Ninja, Shaderlink, Tool, jobs_of, prepare
from ways_in import Launcher, RealLibrary, StandIn, WayIn

from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.config.planner import load_plan
from shaderlink.job import Job
from shaderlink.keys.essence import essence

WAYS = {"launcher": [Launcher], "stand-in": [StandIn, RealLibrary]}
PEERS = {"config": "ninja", "launcher": "ninja", "stand-in": "library"}


def git(repository: Path, *words: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *words], check=True, stdout=subprocess.PIPE).stdout


def check_out(repository: Path, tree_name: str, root: Path, before: dict[str, bytes]) -> dict[str, bytes]:
    """As `git checkout` does, it leaves alone the files that have not changed."""
    with tarfile.open(fileobj=io.BytesIO(git(repository, "archive", tree_name))) as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    for name in before.keys() - files.keys():
        (root / name).unlink()
    for name, content in files.items():
        if before.get(name) != content:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
    return files


def write_config(given: Path, config: Path, options: argparse.Namespace) -> None:
    """Write the plain compiles of `given` whose sources exist at this commit, each as an entry of its own."""
    (copy := config.with_name("given.yaml")).write_bytes(given.read_bytes())
    shaders, more = {}, options.arguments.split()
    for job in load_plan(str(copy), exists=lambda _: True).units:
        is_plain = isinstance(job, Job) and job.language == "hlsl" and (config.parent / job.source).is_file()
        if is_plain and int(hashlib.sha256(job.id.encode()).hexdigest(), 16) % options.one_in == 0:
            shaders[job.id.rpartition(".")[0]] = {
                **{"source": job.source, "profile": job.profile, "defines": dict(job.defines)},
                **{"include_dirs": job.include_dirs, "args": [*(each for each in job.args if each != "-spirv"), *more]},
                **({} if job.profile.startswith("lib") else {"entry": job.entry}),
                **({"target": "spirv"} if "-spirv" in job.args else {}),
                **({"outputs": ["binary", "pdb"]} if options.pdb else {}),
            }
    if (text := json.dumps({"shaders": shaders}, indent=1)) != (config.exists() and config.read_text()):
        config.write_text(text)


def outputs_of(folder: Path, names: set[str]) -> dict[str, bytes]:
    """The digests are zeroed, because this DXC may not write them."""
    read = ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())
    return {name: data[:4] + bytes(16) + data[20:] if data.startswith(b"DXBC") else data for name, data in read}


@functools.lru_cache(maxsize=4096)
def essence_of(binary: bytes, is_library: bool) -> object:
    """What level 4 promises of an output that has no PDB apart."""
    return essence(binary, Dxc(*find_dxc().files).disassemble if is_library else None)


class Replay:
    """Every tool builds each commit. ninja goes first, and decides which jobs the ways without a config are given."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._scratch, self._root = options, scratch, scratch / "tree"
        self._config, self._report = self._root / "replayed.yaml", scratch / "report.json"
        self._files, self._earlier, self._ninja, self._ours = {}, {}, None, None
        self.others = [kind(self._root, scratch / kind.name) for way in options.ways for kind in WAYS.get(way, ())]

    def _build_config(self) -> dict:
        self._ours = self._ours or Shaderlink(self._config, self._scratch / "config")
        self._ours.keeps_going = True
        self._ours.build("--report", self._report)
        counts = json.loads(self._report.read_text())
        return figures_of("config", self._ours, counts["compiles"]) | {"config audits": counts["audits"]}

    def _agree(self, job: Job, expected: bytes | None, actual: bytes | None) -> bool:
        if expected == actual or not (expected and actual) or self._options.level < 4 or self._options.pdb:
            return expected == actual
        is_library = job.profile.startswith("lib")
        return essence_of(expected, is_library) == essence_of(actual, is_library)

    def build(self, commit: str) -> dict:
        options = self._options
        self._files = check_out(options.repository, f"{commit}:{options.folder}", self._root, self._files)
        write_config(Path(options.config.format(commit=commit)), self._config, options)
        ninja = self._ninja = self._ninja or Ninja(self._config, self._scratch / "ninja")
        ninja.keeps_going = True
        ninja.configure()
        ninja.build()
        jobs, attempted = jobs_of(self._config), ninja.attempted()
        names, row = {job.id for job in jobs}, figures_of("ninja", ninja, ninja.compiles)
        folders = {tool.name: tool.out for tool in self.others}
        if "config" in options.ways:
            row |= self._build_config()
            folders["config"] = self._ours.out
        for tool in self.others:
            tool.build([job for job in jobs if job.id in attempted])
            row |= figures_of(tool.name, tool, tool.compiles) | {f"{tool.name} audits": tool.audits}
        expected, wrong = outputs_of(ninja.folder, names - ninja.failed), 0
        for way, folder in folders.items():
            actual = outputs_of(folder, names)
            if differing := [job.id for job in jobs if not self._agree(job, expected.get(job.id), actual.get(job.id))]:
                print(f"  {way} does not give DXC's own result for {', '.join(differing)}")
            wrong += len(differing)
        changed = [name for name, data in expected.items() if self._earlier.get(name) != data]
        self._earlier = expected
        row |= {"limit": len(changed), "limit s": sum(map(ninja.compile_seconds().get, changed))}
        return row | {"outputs": len(expected), "rejected": len(ninja.failed), "wrong": wrong}


def figures_of(name: str, tool: Tool | WayIn, compiles: int) -> dict:
    return {f"{name} compiles": compiles, f"{name} CPU s": tool.last.cpu_seconds, f"{name} wall s": tool.last.seconds}


def print_row(title: str, row: dict, ways: list[str]) -> None:
    def cell(name: str) -> str:
        return f"{name} {row[f'{name} compiles']} in {row[f'{name} CPU s']:.1f} s ({row[f'{name} wall s']:.1f} s wall)"

    def share(way: str) -> str:
        return f"{row[f'{way} CPU s'] / (row[f'{PEERS[way]} CPU s'] or 1):.2f} of {PEERS[way]}"

    peers = map(cell, dict.fromkeys(PEERS[way] for way in ways))
    ours = (f"{cell(way)}, {row[f'{way} audits']} audits, {share(way)}" for way in ways)
    print(f"{title:11}" + "; ".join([f"limit {row['limit']} in {row['limit s']:.1f} s", *peers, *ours]), flush=True)


def commits_of(options: argparse.Namespace) -> list[str]:
    """The one before the first comes first, and is the cold build."""
    span, folder = f"{options.first}^..{options.last}", options.folder or "."
    listed = git(options.repository, "log", "--first-parent", "--reverse", "--format=%H", span, "--", folder).split()
    return [each.decode()[:9] for each in (git(options.repository, "rev-parse", f"{options.first}^"), *listed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("first", help="the first commit to replay")
    parser.add_argument("last")
    parser.add_argument("--folder", default="", help="the folder of the shaders; only its commits are replayed")
    parser.add_argument(
        "--config",
        required=True,
        help="a config whose paths start at that folder; {commit} in its name stands for 9 digits of each commit",
    )
    parser.add_argument("--ways", nargs="+", choices=PEERS, default=["config"], help="the ways in to measure")
    parser.add_argument("--arguments", default="", metavar="WORDS", help="more arguments for DXC")
    parser.add_argument("--pdb", action="store_true", help="give each shader a PDB of its own")
    parser.add_argument("--level", type=int, default=3, help="the cache level")
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="take about one shader in N, by its name")
    parser.add_argument("--csv", type=Path, help="also write the rows to this file")
    parser.add_argument("--chart", type=Path, help="also draw those of the config, as SVG or PNG")
    options, rows, total = parser.parse_args(), [], collections.Counter()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        prepare(Path(scratch))
        os.environ["SHADERLINK_CACHE_LEVEL"] = str(options.level)
        replay = Replay(options, Path(scratch))
        for tool in replay.others:
            stack.callback(tool.close)
        for commit in commits_of(options):
            print_row(commit if rows else "cold", row := replay.build(commit), options.ways)
            total.update(row if rows else {})
            rows.append({"commit": commit, **row})
    print_row(f"{len(rows) - 1} commits", total, options.ways)
    outputs, rejected, wrong = (sum(row[each] for row in rows) for each in ("outputs", "rejected", "wrong"))
    print(f"{outputs} outputs and {rejected} failures were held against DXC's own: {wrong} differ")
    if options.csv:
        with options.csv.open("w", newline="") as file:
            (writer := csv.DictWriter(file, rows[0])).writeheader()
            writer.writerows(rows)
    if options.chart:
        chart.draw(rows[1:], options.chart)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
