"""Times a repeated compile of a small shader in a warm `shaderlink.Session`: python benchmarks/session.py"""

import statistics
import tempfile
import time

import shaderlink

FILES = {
    "sky.hlsl": '#include "fog.hlsli"\nfloat4 main(float depth : DEPTH) : SV_Target { return Fog(depth) * GAIN; }',
    "fog.hlsli": "float Fog(float depth) { return exp(-0.02 * depth); }",
}
REPEATS = 2000


def milliseconds(session):
    started = time.perf_counter()
    assert session.compile("sky.hlsl", profile="ps_6_6", defines={"GAIN": 2}, files=FILES).ok
    return 1000 * (time.perf_counter() - started)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, shaderlink.Session(cache_dir=cache) as session:
        first, *repeats = (milliseconds(session) for _ in range(1 + REPEATS))
    slow = statistics.quantiles(repeats, n=100)[98]
    print(f"first call {first:.0f} ms; repeated: median {statistics.median(repeats):.2f} ms, 99% under {slow:.2f} ms")
