"""Times `shaderlink-dxc` on a hit beside starting Python, and on a miss beside the compile in a C program.

python benchmarks/launcher.py [SOURCE AND ARGUMENTS FOR DXC, with the source last]
"""

import itertools
import os
import sys
import tempfile
from pathlib import Path

import trees
from measure import row, timed
from tools import SCRIPTS, Ninja, prepare

ROUNDS = 21


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prepare(folder := Path(scratch))
        root = Path.cwd() if words else trees.light(folder / "tree", 4).parent
        words = ["-Fo", folder / "a.dxil", *(words or ["-Tps_6_6", "-Iinclude", "-DVARIANT=1", trees.SOURCE])]
        os.environ["XDG_CACHE_HOME"] = scratch
        scopes = itertools.count()

        def seconds(*command: object) -> float:
            return timed(*command, cwd=root).seconds

        def miss() -> float:
            """No earlier result, and no earlier check, holds under a new argument."""
            return seconds(SCRIPTS / "shaderlink-dxc", f"-ferror-limit={100 + next(scopes)}", *words)

        def hit() -> float:
            return seconds(SCRIPTS / "shaderlink-dxc", *words)

        def renamed() -> float:
            return seconds(SCRIPTS / "shaderlink-dxc", *words, "-Fo", folder / f"{next(scopes)}.dxil")

        hit()
        row(
            "a hit",
            {
                "Python alone": lambda: seconds(sys.executable, "-c", "pass"),
                "same command": hit,
                "another output": renamed,
            },
            ROUNDS,
        )
        row("a miss", {"the compile": lambda: seconds(Ninja.runner, *words), "shaderlink-dxc": miss}, ROUNDS)


if __name__ == "__main__":
    main(sys.argv[1:])
