"""Random kernels beside declarations of every kind."""

from support.edits import BASE, BUFFERS, HEADERS, Generator
from support.oracle import compile_directly

KERNEL = "RWBuffer<float> out_; [numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) { float x = out_[i]; out_[i] = %s; }\n"


def random_program(tree, seed):
    """Declarations of every kind, each kept if DXC accepts it, and a kernel that calls some of the functions."""
    generator = Generator(seed)
    items = generator.files[HEADERS[0]] = [*BASE[1:-1], "struct Own { float p; float q; };"]
    for _ in range(12):
        items.append(generator.declaration(HEADERS[0]))
        source = "\n".join([*items, KERNEL % 1])
        if (
            "(ORDER)" in items[-1]
            or not compile_directly(tree.write({"a.hlsl": source}).root, "a.hlsl", "-T", "cs_6_6", "-fcgl").ok
        ):
            items.pop()
    called = [f"{each}(x)" for each in generator.functions(HEADERS[0]) if generator.random.random() < 0.4]
    shared = "cos(x) + sqrt(x) + wave(x) + lift(x) + Weights[i] + Counts[i] + As[i].a + Bs[i].b"
    return "\n".join([*items, BUFFERS, KERNEL % " + ".join([shared, *called])])
