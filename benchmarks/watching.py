"""How much longer than its compile `watch` takes, from a save to the first new output."""

import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable

from measure import spread
from tools import Shaderlink

_PAUSE = 0.3


def watch(title: str, ours: Shaderlink, save: Callable[[], None], saves: int) -> None:
    lines: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    waits, compiles = [], []
    command = list(map(str, ours.command("--json", verb="watch")))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, log = process.stdout, process.stderr
        assert output and log
        threading.Thread(target=lambda: [lines.put((time.perf_counter(), line)) for line in output]).start()
        try:
            log.readline()  # each build closes with one line
            for _ in range(1 + saves):  # the first starts the workers
                time.sleep(_PAUSE)
                while not lines.empty():
                    lines.get()
                started = time.perf_counter()
                save()
                arrived, line = lines.get(timeout=60)
                log.readline()
                waits.append(arrived - started)
                compiles.append(ours.compile_seconds()[json.loads(line)["output"]])
        finally:
            process.terminate()
    over = [wait - compile_time for wait, compile_time in zip(waits, compiles, strict=True)]
    print(f"watch, {title}, {saves} saves")
    print(f"  to the output    {spread(waits[1:])}\n  over compile     {spread(over[1:])}", flush=True)
