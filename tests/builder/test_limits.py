"""Whatever holds a shader to a lower cache level is named, wherever a build reports."""

import json
import shutil

import pytest

from support.tree import ONE_SHADER, PIXEL


@pytest.mark.parametrize(
    ("keys", "source", "level", "why", "remedy"),
    [
        ("args: [-Zi]", "", 1, "debug information", "cache level 4"),
        ("outputs: [binary, pdb]", "", 1, "debug information", "cache level 4"),
        ("args: [-Wall]", "", 2, "the argument -Wall", "leave it out"),
        ("", "#pragma new_in_2030\n", 2, "'#pragma new_in_2030' is unknown", "#if"),
        ("", '#pragma dxc diagnostic warning "-Wdocumentation"\n', 1, "turns a warning on", "remove the pragma"),
        ("", "#if defined(__DATE__)\n#endif\nvoid f() { printf(__DATE__); }\n", 0, "__DATE__", "define"),
    ],
)
def test_the_report_has_it_however_the_result_came(tree, tmp_path, keys, source, level, why, remedy):
    tree.configure(f"{keys}\n{ONE_SHADER}", a=source + PIXEL % 1)
    reports = [tree.build(), tree.build()]
    shutil.rmtree(tree.out)
    reports.append(tree.build())
    expected = ["compiled", "unchanged", "cached"] if level else ["compiled"] * 3
    assert [each.shaders[0].status for each in reports] == expected
    (limit,) = {each.shaders[0].limit for each in reports}
    assert (limit.level, why in limit.why, remedy in limit.remedy) == (level, True, True)


def test_explain_names_every_cause_and_the_closing_line_the_commonest(tree):
    config = """
        shaders:
          debug: {source: a.hlsl, profile: ps_6_0, args: [-Zi], permutations: {N: [1, 2]}}
          strict: {source: a.hlsl, profile: ps_6_0, args: [-Wall]}
          plain: {source: a.hlsl, profile: ps_6_0}
        """
    tree.configure(config, a=PIXEL % 1)
    commonest = "debug [N=1], debug [N=2] are held to cache level 1 (debug information: any edit compiles; "
    for _ in range(3):  # Cold, by the ledger, and by the stamp.
        explained = tree.cli("explain").stdout
        assert (commonest in explained, "strict is held to cache level 2" in explained) == (True, True)
        closing = tree.cli("build").stdout.splitlines()[-1]
        assert (commonest in closing, closing.endswith("names 1 more cause")) == (True, True)
    tree.cli("build", "--report", "r.json")
    limits = [each["limit"] for each in json.loads((tree.root / "r.json").read_text())["shaders"]]
    assert [each and (each["level"], sorted(each)) for each in limits[1:]] == [
        (1, ["level", "remedy", "why"]),
        (2, ["level", "remedy", "why"]),
        None,
    ]


def test_a_limit_that_is_lifted_or_that_the_user_chose_is_not_named(tree):
    tree.configure(ONE_SHADER, a="#pragma new_in_2030\n" + PIXEL % 1)
    assert "held" not in tree.cli("build", "--cache-level", "1").stdout
    assert "held" in tree.cli("build").stdout
    tree.edit("a.hlsl", "#pragma new_in_2030", "")
    assert "held" not in tree.cli("build").stdout


def test_slang_is_a_limit_only_where_it_writes_the_shader(tree):
    config = "shaders: {a: {source: a.slang, profile: ps_6_0}, b: {source: a.slang, profile: ps_6_0, target: spirv}}"
    report = tree.configure(config).write({"a.slang": PIXEL % 1}).build()
    assert [(each.status, each.limit and each.limit.level) for each in report.shaders] == [
        ("compiled", None),
        ("compiled", 1),
    ]
    assert report.compiles == 2


def test_explain_does_not_take_an_error_for_a_use_of_the_clock(tree):
    explained = tree.configure(ONE_SHADER, a='#include "absent.hlsli"').cli("explain").stdout
    assert ("the preprocessor finds an error" in explained, "__TIME__" in explained) == (True, False)
