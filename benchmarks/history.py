"""Replays a git history over a config, commit by commit, beside ninja with depfiles.

After each commit every output is held against ninja's, which is DXC's own. docs/performance.md explains the columns.
"""

import argparse
import collections
import csv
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
from tools import Ninja, Shaderlink, jobs_of, prepare

from shaderlink.config.planner import load_plan
from shaderlink.job import Job

COLUMNS = ["limit", "compiles", "ninja compiles", "CPU s", "ninja CPU s", "wall s", "ninja wall s", "preprocesses"]
COLUMNS += ["limit s"]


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


def write_config(given: Path, config: Path, one_in: int) -> None:
    """Write the plain compiles of `given` whose sources exist at this commit, each as an entry of its own."""
    (copy := config.with_name("given.yaml")).write_bytes(given.read_bytes())
    shaders = {}
    for job in load_plan(str(copy), exists=lambda _: True).units:
        is_plain = isinstance(job, Job) and job.language == "hlsl" and (config.parent / job.source).is_file()
        if is_plain and int(hashlib.sha256(job.id.encode()).hexdigest(), 16) % one_in == 0:
            shaders[job.id.rpartition(".")[0]] = {
                **{"source": job.source, "profile": job.profile, "defines": dict(job.defines)},
                **{"include_dirs": job.include_dirs, "args": [each for each in job.args if each != "-spirv"]},
                **({} if job.profile.startswith("lib") else {"entry": job.entry}),
                **({"target": "spirv"} if "-spirv" in job.args else {}),
            }
    if (text := json.dumps({"shaders": shaders}, indent=1)) != (config.exists() and config.read_text()):
        config.write_text(text)


def outputs_of(folder: Path, names: set[str]) -> dict[str, bytes]:
    """Without their digests, which this DXC may not write."""
    read = ((name, (folder / name).read_bytes()) for name in names if (folder / name).is_file())
    return {name: data[20:] if data.startswith(b"DXBC") else data for name, data in read}


def print_row(title: str, row: dict[str, float]) -> None:
    print(f"{title:12}" + "".join(f"{round(row[each], 1):>{len(each) + 3}}" for each in COLUMNS), flush=True)


def replay(options: argparse.Namespace, scratch: Path) -> list[dict]:
    """The first row is the cold build of the commit before the first."""
    repository, folder, root = options.repository, options.folder, scratch / "tree"
    span = f"{options.first}^..{options.last}"
    commits = git(repository, "log", "--first-parent", "--reverse", "--format=%H", span, "--", folder or ".").split()
    commits = [each.decode()[:9] for each in (git(repository, "rev-parse", f"{options.first}^").strip(), *commits)]
    config, report, rows, files, earlier, tools = root / "replayed.yaml", scratch / "report.json", [], {}, {}, []
    for index, commit in enumerate(commits):
        files = check_out(repository, f"{commit}:{folder}", root, files)
        write_config(Path(options.config.format(commit=commit)), config, options.one_in)
        ours, ninja = tools = tools or [kind(config, scratch / kind.name) for kind in (Shaderlink, Ninja)]
        ninja.configure()
        for tool in reversed(tools) if index % 2 else tools:  # so that a drifting machine favours none
            tool.keeps_going = True
            os.sync()
            tool.build(*(["--report", report] if tool is ours else []))
        names, counts = {job.id for job in jobs_of(config)}, json.loads(report.read_text())
        expected, actual = outputs_of(ninja.folder, names - ninja.failed), outputs_of(ours.out, names)
        wrong = sorted(name for name in names if expected.get(name) != actual.get(name))
        changed = [name for name, data in expected.items() if earlier.get(name) != data]
        figures = [len(changed), counts["compiles"], ninja.compiles]
        figures += [ours.last.cpu_seconds, ninja.last.cpu_seconds, ours.last.seconds, ninja.last.seconds]
        figures += [counts["preprocesses"], sum(map(ninja.compile_seconds().get, changed))]
        row = dict(zip(COLUMNS, figures, strict=True))
        rows.append(
            {"commit": commit, **row, "outputs": len(expected), "rejected": len(ninja.failed), "wrong": len(wrong)}
        )
        print_row(commit if index else "cold", row)
        if wrong:
            print(f"  not DXC's own result: {', '.join(wrong)}")
        earlier = expected
    return rows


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
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="take about one shader in N, by its name")
    parser.add_argument("--csv", type=Path, help="also write the rows to this file")
    parser.add_argument("--chart", type=Path, help="also draw them, as SVG or PNG")
    options = parser.parse_args()
    print(f"{'commit':12}" + "".join(f"   {each}" for each in COLUMNS))
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch))
        rows = replay(options, Path(scratch))
    total = collections.Counter()
    for row in rows[1:]:
        total.update({name: value for name, value in row.items() if name != "commit"})
    print_row(f"{len(rows) - 1} commits", total)
    shares = {name: total[name] / (total[f"ninja {name}"] or 1) for name in ("compiles", "CPU s", "wall s")}
    shares["limit"] = total["limit"] / (total["ninja compiles"] or 1)
    shares["limit in time"] = total["limit s"] / (total["ninja CPU s"] or 1)
    print("Of ninja's: " + ", ".join(f"{name.removesuffix(' s')} {share:.2f}" for name, share in shares.items()))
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
