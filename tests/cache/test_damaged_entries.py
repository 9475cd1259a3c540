"""Cache entries that are well formed, and hold a shader other than the one that was made."""

import shutil

import pytest
from msgspec import structs

from shaderlink.cache.entry import seal, unseal
from shaderlink.job import Artifact
from shaderlink.linker.requests import Derived

from support.libraries import HELPER, library
from support.tree import CHAIN, ONE_SHADER, PIXEL


def damage(folder, binary):
    """Flip a bit in each stored copy, and seal the entry again. Returns how many there were."""
    broken, count = binary[:-9] + bytes([binary[-9] ^ 1]) + binary[-8:], 0
    for path in folder.glob("*/??/*"):
        value = unseal(path.name, path.read_bytes(), Derived) or unseal(path.name, path.read_bytes(), Artifact)
        if (artifact := getattr(value, "artifact", value)) and artifact.binary == binary:
            artifact = structs.replace(artifact, binary=broken)
            value = structs.replace(value, artifact=artifact) if isinstance(value, Derived) else artifact
            path.write_bytes(seal(path.name, value))
            count += 1
    return count


KINDS = {
    # SPIR-V has no digest, so only the entry's name can tell. A pass's result is named after its input instead.
    "a.spv": lambda tree: tree.configure(f"target: spirv\n{ONE_SHADER}", a=PIXEL % 1),
    "a.dxil": lambda tree: library(
        tree,
        HELPER + "export float more() { return 1; }",
        CHAIN.replace("internalize", "internalize: {exports: [api]}"),
    ),
}


@pytest.mark.parametrize("output", KINDS)
def test_it_is_a_miss_in_either_cache_and_is_replaced(tree, cache, tmp_path, output):
    shared = tmp_path / "shared"

    def build(*lost):
        for folder in (tree.out, *lost):
            shutil.rmtree(folder)
        report = tree.build(remote=str(shared))
        assert tree.output(output) == right
        return report

    KINDS[output](tree).build(remote=str(shared))
    right = tree.output(output)
    assert damage(cache, right) == 1
    assert build().compiles == 0, "the shared copy is sound"
    assert damage(shared, right) == 1
    build(cache)
    assert damage(shared, right) == 1, "the build has uploaded a sound one"
