"""Compiles each shader of a config as it is and as its slice, and compares the bytes and the time.

    python benchmarks/slices.py CONFIG [MORE ARGUMENTS FOR DXC]

With SHADERLINK_CACHE_LEVEL=4 it takes that level's slices, and compares what an equivalent result must keep.
It runs on Windows too, with whichever DXC shaderlink finds.
"""

import collections
import functools
import os
import sys

from shaderlink.compilers.base import ServedFile
from shaderlink.compilers.call import Call, Depth
from shaderlink.compilers.dxc import compiler, slice_calls
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.config.planner import load_plan
from shaderlink.job import Artifact, Job, Profile
from shaderlink.keys.essence import essence
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot


def main(config: str, *more: str) -> None:
    slice_calls.SMALLEST_SAVING, depth = 0, Depth(int(os.environ.get("SHADERLINK_CACHE_LEVEL", 3)))
    plan, dxc = load_plan(config), compiler.load(find_dxc().files)
    files, counts, seconds = Snapshot(DiskFiles(plan.root)), collections.Counter(), collections.Counter()
    read = functools.cache(lambda path: ServedFile(files.serve(path), files.look(path).text))

    def are_equivalent(job: Job, *artifacts: Artifact) -> bool:
        disassemble = dxc.library.disassemble if Profile(job.profile).is_library else None
        first, second = (essence(each.binary, disassemble) for each in artifacts)
        return first == second

    for job in (each for each in plan.units if isinstance(each, Job) and each.language == "hlsl"):
        call = Call("dxc", job.source, job.profile, job.entry, job.defines, job.include_dirs, job.args + more)
        if not (original := dxc.compile(call, read)).artifact:
            counts["rejected by DXC"] += 1
        elif not (shorter := dxc.analyze(call, read, depth, lambda _: []).slice_call):
            counts["without a slice"] += 1
        elif (sliced := dxc.compile(shorter, read)).artifact == original.artifact:
            counts["the same"] += 1
            seconds.update(original=original.seconds, sliced=sliced.seconds)
        elif depth.level == 4 and sliced.artifact and are_equivalent(job, original.artifact, sliced.artifact):
            counts["equivalent"] += 1
            seconds.update(original=original.seconds, sliced=sliced.seconds)
        else:
            counts["DIFFERENT"] += 1
            print(f"{job.label} differs\n{sliced.messages}", flush=True)
    print(f"DXC {dxc.library.version()}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))
    if seconds:
        print(f"The slices took {seconds['sliced'] / seconds['original']:.2f} of the time")
    sys.exit(bool(counts["DIFFERENT"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
