"""Times what the launcher and the stand-in cost for one shader, on a hit and on a miss.

python benchmarks/launcher.py [SOURCE AND ARGUMENTS FOR DXC, with the source last]
"""

import itertools
import os
import statistics
import sys
import tempfile
from pathlib import Path

import trees
from measure import row, timed
from tools import SCRIPTS, Ninja, prepare
from ways_in import StandIn

ROUNDS = 41


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch))
        root = Path.cwd() if words else trees.light(folder / "tree", 4).parent
        words = ["-Fo", str(folder / "a.dxil"), *(words or ["-Tps_6_6", "-Iinclude", "-DVARIANT=1", trees.SOURCE])]
        stand_in, scopes = StandIn(root, folder / "stand-in"), itertools.count()
        os.environ["SHADERLINK_CACHE_DIR"] = str(stand_in.cache)

        def seconds(*command: object) -> float:
            return timed(*command, cwd=root).seconds

        def miss() -> float:
            """No earlier result, and no earlier check, holds under a new argument."""
            return seconds(SCRIPTS / "shaderlink-dxc", f"-ferror-limit={100 + next(scopes)}", *words)

        def hit() -> float:
            return seconds(SCRIPTS / "shaderlink-dxc", *words)

        try:
            hit()
            row("a hit", {"Python alone": lambda: seconds(sys.executable, "-c", "pass"), "shaderlink-dxc": hit}, ROUNDS)
            row("a miss", {"the compile": lambda: seconds(Ninja.runner, *words), "shaderlink-dxc": miss}, ROUNDS)
            (folder / "list").write_text(("\t".join(words) + "\n") * 1001)
            printed = timed(Ninja.runner, "--list", folder / "list", 1, cwd=root, DXC_LIBRARY=stand_in.library).output
            hits = [float(each) * 1000 for each in printed.split()[1:]]
            median, *_, slow = statistics.quantiles(hits, n=100)[49:]
            print(f"a hit through the stand-in, 1000 rounds: {median:.2f} ms, and 99% under {slow:.2f} ms")
        finally:
            stand_in.close()


if __name__ == "__main__":
    main(sys.argv[1:])
