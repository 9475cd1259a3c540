"""Seeded, engine-like shader trees."""

import random
from pathlib import Path

HEAD = """#pragma once
cbuffer Frame : register(b0) { float4x4 view; float4 tint[16]; float time; };
Texture2D<float4> maps[8] : register(t0);
SamplerState linearSampler : register(s0);
"""
STEPS = [
    "v = sin(v * {a} + tint[{i}]) * {b} + v.yzwx;",
    "v += maps[{j}].SampleLevel(linearSampler, v.xy * {a}, 0) * {b};",
    "v = lerp(v, mul(view, v * {a}), saturate(v.w * {b}));",
    "v.xyz = normalize(v.xyz + tint[{i}].xyz) * {a} + cross(v.xyz, v.wzy) * {b};",
    "if (v.x > {a}) v = exp2(-abs(v)) * {b} + time;",
]
COMMON = "include/common.hlsli"
EDITED = "include/part0.hlsli"
EDITED_TEXT = "float4 Effect0(float4 v)\n{\n    v += "


def _function(chance: random.Random, index: int, steps: int) -> str:
    def step() -> str:
        numbers = {"a": round(chance.uniform(0.1, 2), 4), "b": round(chance.uniform(0.1, 2), 4)}
        return "    " + chance.choice(STEPS).format(i=chance.randrange(16), j=chance.randrange(8), **numbers) + "\n"

    body = "".join(step() for _ in range(steps))
    return f"// Effect {index}.\nfloat4 Effect{index}(float4 v)\n{{\n    v += 1;\n{body}    return v;\n}}\n\n"


def generate(folder: Path, *, sources: int, permutations: int, functions: int, steps: int) -> Path:
    """Each shader includes every header and calls a fifth of the functions. Returns the config."""
    chance, parts = random.Random(8), 8
    (folder / "include").mkdir(parents=True)
    (folder / "include/frame.hlsli").write_text(HEAD)
    for part in range(parts):
        text = "".join(_function(chance, index, steps) for index in range(part, functions, parts))
        (folder / f"include/part{part}.hlsli").write_text(f"#pragma once\n{text}")
    includes = "".join(f'#include "{name}.hlsli"\n' for name in ("frame", *(f"part{each}" for each in range(parts))))
    (folder / COMMON).write_text(f"#pragma once\n{includes}")
    (folder / "shaders").mkdir()
    for index in range(sources):
        # The function that the benchmark edits is reached by exactly a fifth.
        called = [*chance.sample(range(1, functions), max(1, functions // 5)), *([0] if index % 5 == 0 else [])]
        calls = "".join(f"    v = Effect{each}(v);\n" for each in called)
        body = f"    v *= {index + 2} + VARIANT * 0.001;\n{calls}    return v;\n"
        main = f"float4 main(float4 v : COLOR) : SV_Target\n{{\n{body}}}\n"
        (folder / f"shaders/s{index}.hlsl").write_text(f'#include "common.hlsli"\n\n{main}')
    entry = f"{{source: 'shaders/*.hlsl', profile: ps_6_6, permutations: {{VARIANT: {list(range(permutations))}}}}}"
    (folder / "shaderlink.yaml").write_text(f"version: 1\ninclude_dirs: [include]\nshaders:\n  all: {entry}\n")
    return folder / "shaderlink.yaml"


def light(folder: Path, count: int = 2000) -> Path:
    return generate(folder, sources=count // 4, permutations=4, functions=30, steps=7)


def heavy(folder: Path) -> Path:
    return generate(folder, sources=200, permutations=1, functions=250, steps=11)


def trivial(folder: Path, count: int) -> Path:
    """For no-op builds, where only the number of shaders matters."""
    return generate(folder, sources=count // 10, permutations=10, functions=2, steps=0)
