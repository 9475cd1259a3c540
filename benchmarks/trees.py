"""Seeded, engine-like shader trees."""

import random
from pathlib import Path

HEAD = """#pragma once
cbuffer Frame : register(b0) { float4x4 view; float4 tint[16]; float time; };
Texture2D<float4> maps[8] : register(t0);
SamplerState linearSampler : register(s0);
"""
STEPS = [
    "radiance = sin(radiance * {a} + tint[{i}]) * {b} + radiance.yzwx;",
    "radiance += maps[{j}].SampleLevel(linearSampler, radiance.xy * {a}, 0) * {b};",
    "radiance = lerp(radiance, mul(view, radiance * {a}), saturate(radiance.w * {b}));",
    "radiance.xyz = normalize(radiance.xyz + tint[{i}].xyz) * {a} + cross(radiance.xyz, radiance.wzy) * {b};",
    "if (radiance.x > {a}) radiance = exp2(-abs(radiance)) * {b} + time;",
]
REMARK = """// Takes linear radiance in rgb and coverage in a, before exposure, and returns the same.
// It reads the frame's constants and may sample the material's maps at their top level.
"""
# The files that the benchmark edits, and the edits.
COMMON, SHARED, SOURCE = "include/common.hlsli", "include/part0.hlsli", "shaders/s0.hlsl"
COMMENT_EDIT = ("\n", "\n// {}\n")
FUNCTION_EDIT = ("radiance += 1;", "radiance += {};")  # the first is in Effect0
SOURCE_EDIT = ("return radiance", "return radiance + {}")


def _function(chance: random.Random, index: int, steps: int) -> str:
    def step() -> str:
        numbers = {"a": round(chance.uniform(0.1, 2), 4), "b": round(chance.uniform(0.1, 2), 4)}
        return "    " + chance.choice(STEPS).format(i=chance.randrange(16), j=chance.randrange(8), **numbers) + "\n"

    body = "".join(step() for _ in range(steps))
    head = f"// Effect {index}.\n{REMARK}float4 Effect{index}(float4 radiance)\n"
    return f"{head}{{\n    radiance += 1;\n{body}    return radiance;\n}}\n\n"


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
        calls = "".join(f"    radiance = Effect{each}(radiance);\n" for each in called)
        body = f"    radiance *= {index + 2} + VARIANT * 0.001;\n{calls}    return radiance;\n"
        main = f"float4 main(float4 radiance : COLOR) : SV_Target\n{{\n{body}}}\n"
        (folder / f"shaders/s{index}.hlsl").write_text(f'#include "common.hlsli"\n\n{main}')
    entry = f"{{source: 'shaders/*.hlsl', profile: ps_6_6, permutations: {{VARIANT: {list(range(permutations))}}}}}"
    (folder / "shaderlink.yaml").write_text(f"version: 1\ninclude_dirs: [include]\nshaders:\n  all: {entry}\n")
    return folder / "shaderlink.yaml"


def light(folder: Path, count: int = 2000) -> Path:
    return generate(folder, sources=count // 4, permutations=4, functions=30, steps=3)


def heavy(folder: Path) -> Path:
    return generate(folder, sources=200, permutations=1, functions=280, steps=5)


def trivial(folder: Path, count: int) -> Path:
    """For no-op builds, where only the number of shaders matters."""
    return generate(folder, sources=count // 10, permutations=10, functions=2, steps=0)


def library(folder: Path, count: int) -> Path:
    """One library of that many exports, cut in two ways."""
    folder.mkdir()
    functions = (f"export float f{n}(float x) {{ return x * {n + 2}; }}\n" for n in range(count))
    (folder / "a.hlsl").write_text("".join(functions))
    entry = "{source: a.hlsl, profile: lib_6_6, pipeline: [internalize: {exports: ['*%d']}, remove-dead]}"
    (folder / "shaderlink.yaml").write_text("shaders:\n" + "".join(f"  s{n}: {entry % n}\n" for n in range(2)))
    return folder / "shaderlink.yaml"
