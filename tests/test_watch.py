import json
import os
import signal
import subprocess

from support import COMMAND, ONE_SHADER, PIXEL, wait_until, without_digest


def test_an_editing_session(tree, tmp_path):
    tree.configure(f"include_dirs: [inc]\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "V").write(
        {"inc/h.hlsli": "#define V 1"}
    )
    lines, log = tmp_path / "lines", tmp_path / "log"
    with lines.open("w") as output, log.open("w") as errors:
        watch = subprocess.Popen(
            [*COMMAND, "watch", "--out", "out", "--json"], cwd=tree.root, stdout=output, stderr=errors
        )
    seen = 0

    def next_output(name="a"):
        nonlocal seen
        wait_until(lambda: lines.read_text().count("\n") > seen)
        line, seen = json.loads(lines.read_text().splitlines()[seen]), seen + 1
        assert (line["name"], line["path"]) == (name, str(tree.out / f"{name}.dxil"))
        assert without_digest(tree.output(line["output"])) == tree.directly(f"{name}.hlsl", "-T", "ps_6_0", "-I", "inc")

    def save(name, text):
        (tmp_path / "saving").write_text(text)
        os.replace(tmp_path / "saving", tree.root / name)

    try:
        next_output()
        tree.write({"inc/h.hlsli": "#define V 2"})
        next_output()
        save("inc/h.hlsli", "#define V 3")
        next_output()
        save("inc/h.hlsli", '#include "later.hlsli"')
        wait_until(lambda: "'later.hlsli' file not found" in log.read_text())
        assert tree.output(), "a running game keeps the last good shader"
        save("inc/later.hlsli", "#define V 4")
        next_output()
        save("shaderlink.yaml", "shaders: [")
        wait_until(lambda: "not valid YAML" in log.read_text())
        save("b.hlsl", PIXEL % 5)
        save("shaderlink.yaml", "shaders: {b: {source: b.hlsl, profile: ps_6_0}}")
        next_output("b")
        assert list(tree.outputs()) == ["b.dxil"]
    finally:
        watch.send_signal(signal.SIGTERM)
    assert watch.wait(30) == 130
    assert lines.read_text().count("\n") == seen
    assert "Traceback" not in log.read_text()
