"""Runs a compute shader on the CPU through Direct3D 12 or Vulkan. Its reflection alone says what is bound where."""

import json
import os

import numpy as np

from support.tree import REPOSITORY, missing, run

FOLDER = REPOSITORY / ".tools/devices"
LETTERS = {"cbuffer": "b", "srv": "t", "uav": "u"}


def set_up(name):
    return FOLDER / name if (FOLDER / name).exists() else missing(f".tools/devices/{name}")


def packed(resource, value):
    """`value` has a row for each element, or such an array for each member."""
    members = {each["name"]: each["offset"] // 4 for each in resource["members"]}
    columns = {members[name]: each for name, each in value.items()} if members else {0: value}
    columns = {
        start: np.atleast_2d(np.asarray(each).T).T if "stride" in resource else np.reshape(each, (1, -1))
        for start, each in columns.items()
    }
    rows = np.zeros((len(next(iter(columns.values()))), resource.get("stride", resource.get("size")) // 4), np.float32)
    for start, each in columns.items():
        rows[:, start : start + each.shape[1]] = each
    return rows


def dispatch(tree, file, name, threads, *, status=0, **values):
    """What each buffer holds after the run, as rows of floats."""
    facts, bindings, shapes = json.loads(tree.output(f"{name}.json")), [], {}
    for resource in facts["resources"]:
        rows, path = packed(resource, values[resource["name"]]), tree.root / f"{resource['name']}.buffer"
        rows.tofile(path)
        shapes[resource["name"]] = path, rows.shape
        bindings.append(
            f"{LETTERS[resource['class']]}:{resource['space']}:{resource['register']}:{rows.shape[1] * 4}:{path}"
        )
    (entry,), is_spirv = facts["entries"], facts["profile"] == "spirv"
    done = run(
        set_up("vulkan" if is_spirv else "d3d12"),
        tree.out / file,
        entry["name"] if is_spirv else name,
        threads // entry["thread_group_size"][0],
        *bindings,
        status=status,
        env={
            **os.environ,
            "VK_DRIVER_FILES": str(next((FOLDER / "mesa/share/vulkan/icd.d").iterdir())),
            "MESA_SHADER_CACHE_DISABLE": "1",
        },
    )
    return (
        done.stderr
        if status
        else {name: np.fromfile(path, np.float32).reshape(shape) for name, (path, shape) in shapes.items()}
    )
