"""The reflection output, held against DXC's own ID3D12ShaderReflection."""

import json
import math
import random

import pytest

from support.oracle import reflect_directly

SCALARS = ["float", "half", "double", "int", "uint", "bool", "uint64_t", "min16float", "min16int", "min16uint"]
ROW_MAJOR, BIT_FIELD = 2, 8


def random_struct(chance, name, earlier, scalars):
    def member(index):
        # DXC's reflection takes an array for the matrix in it where their sizes agree, so these never do.
        scalar, kind = chance.choice(scalars), chance.choice(["scalar", "vector", "matrix", "bits", *earlier])
        array = chance.choice(["", "", "[5]", "[5]" if kind in earlier else "[5][1]"])
        if kind == "bits":
            return f"uint low{index} : {chance.randrange(1, 20)}; uint high{index} : {chance.randrange(1, 20)};"
        shapes = {
            "scalar": scalar,
            "vector": f"{scalar}{chance.randint(1, 4)}",
            "matrix": f"{chance.choice(['', 'row_major '])}{scalar}{chance.randint(1, 4)}x{chance.randint(1, 4)}",
        }
        return f"{shapes.get(kind, kind)} m{index}{array};"

    return f"struct {name} {{ float first; {' '.join(map(member, range(4)))} }};\n"


def ours(members):
    return [
        (each["name"], each["offset"], each["bit_offset"], each["bit_width"])
        if "bit_width" in each
        else (each["name"], each["offset"], each["type"], each.get("row_major", False), math.prod(each.get("array", [0])), ours(each.get("members", [])))
        for each in members
    ]  # fmt: skip


def theirs(members):
    rows = []
    for name, offset, description, inner in members:
        if inner and inner[0][2].kind == BIT_FIELD:
            rows += [(field, offset, first_bit, bits.columns) for field, first_bit, bits, _ in inner]
        else:
            spelled = description.name.decode().replace("dword", "uint").replace("float16_t", "half")
            rows.append((name, offset, spelled, description.kind == ROW_MAJOR, description.elements, theirs(inner)))
    return rows


@pytest.mark.parametrize("route", ["compile", "stripped", "pass", "link"])
@pytest.mark.parametrize("has_16_bits", [False, True])
def test_random_buffers(tree, has_16_bits, route):
    chance, count = random.Random(f"{has_16_bits} {route}"), 6
    scalars = [*SCALARS[:7], "int16_t", "uint16_t"] if has_16_bits else SCALARS
    for index in range(count):
        structs = random_struct(chance, "Inner", [], scalars) + random_struct(chance, "Outer", ["Inner"], scalars)
        tree.write({f"s{index}.hlsl": structs + """
            cbuffer Constants { Outer constant; min16float small; };
            tbuffer Table { float4 row; Outer tabled; };
            RWStructuredBuffer<Outer> items;
            [shader("compute")] [numthreads(1, 1, 1)] void main() { items[0].first = constant.first + small + row.x; }
            """})  # fmt: skip
    keys = {"stripped": "args: [-Qstrip_reflect]", "pass": "pipeline: [rename: {from: main, to: other}]"}.get(route, "")
    config = f"args: {['-enable-16bit-types'] * has_16_bits}\nshaders:\n"
    for index in range(count):
        config += f"  direct{index}: {{source: s{index}.hlsl, profile: cs_6_6}}\n"
        profile = "lib_6_6" if route == "link" else "cs_6_6"
        config += f"  {'library' if route == 'link' else 'a'}{index}: {{source: s{index}.hlsl, profile: {profile}, outputs: reflection, {keys}}}\n"
    links = (f"a{index}: {{inputs: [library{index}], profile: cs_6_6, outputs: reflection}}" for index in range(count))
    tree.configure(config + f"links: {{{', '.join(links)}}}" * (route == "link")).build()
    for index in range(count):
        expected = reflect_directly(tree.output(f"direct{index}.dxil"))
        resources = {each["name"]: each for each in json.loads(tree.output(f"a{index}.json"))["resources"]}
        for name in ("Constants", "Table"):
            assert ours(resources[name]["members"]) == theirs(expected[name][1])
            assert -(-resources[name]["size"] // 16) * 16 == expected[name][0]
        stride, (element,) = expected["items"]
        assert (resources["items"]["stride"], ours(resources["items"]["members"])) == (stride, theirs(element[3]))


def test_a_signature_tells_minimum_precision_from_half_and_a_resource_is_no_member(tree):
    source = """
        struct Material { Texture2D map; float gain; };
        cbuffer Frame { Material material; };
        float4 main(min16float2 x : X) : SV_Target { return material.gain * x.x; }
        """
    for arguments, expected in (([], "min16float2"), (["-enable-16bit-types"], "half2")):
        tree.configure(
            f"args: {arguments}\nshaders: {{a: {{source: a.hlsl, profile: ps_6_6, outputs: reflection}}}}", a=source
        ).build()
        facts = json.loads(tree.output("a.json"))
        assert facts["entries"][0]["inputs"][0]["type"] == expected
        assert [each["name"] for each in facts["resources"][0]["members"][0]["members"]] == ["gain"]
