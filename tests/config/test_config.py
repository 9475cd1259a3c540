import cProfile
import json
import pstats
import re

import jsonschema
import pytest
import yaml

from shaderlink import ConfigError
from shaderlink.config.planner import load_plan

from support.tree import ONE_SHADER, PIXEL, REPOSITORY

A = "source: a.hlsl, profile: ps_6_0"
LIBRARY = "source: a.hlsl, profile: lib_6_3"


def plan(tree, text, variant=None):
    return load_plan(str(tree.configure(text, a=PIXEL % 1).root / "shaderlink.yaml"), variant)


def problems(tree, text, variant=None):
    with pytest.raises(ConfigError) as caught:
        plan(tree, text, variant)
    return [each.removeprefix(f"{tree.root}/") for each in caught.value.problems]


def test_errors_come_all_at_once_with_places_and_suggestions(tree):
    config = """
        include_dir: [x]
        pipelines:
          one: [internalise]
          two: [strip-export, internalize: {export: [a]}]
        shaders:
          a: {source: aa.hlsl, profile: ps_6_0, profile: vs_6_0}
          b: {source: a.hlsl, profile: px_6_0, pipeline: on, output: same}
          c: {source: a.hlsl, profile: ps_6_0, output: SAME}
          d: {source: a.hlsl, profile: ps_6_0, output: ../d}
          e: {sorce: a.hlsl, profile: ps_6_0}
        """
    found = [re.sub(r" \(.*\)", "", each.removeprefix("shaderlink.yaml:")) for each in problems(tree, config)]
    assert found == [
        "1:1: error: unknown key 'include_dir' in the config; did you mean 'include_dirs' or 'include'?",
        "3:9: error: unknown pass 'internalise'; did you mean 'internalize'?",
        "4:9: error: 'strip-export' before 'internalize' would hide every export; put it after",
        "4:37: error: unknown option 'export' in pass 'internalize'; did you mean 'exports'?",
        "6:15: error: the source 'aa.hlsl' does not exist; did you mean 'a.hlsl'?",
        "6:41: error: the key 'profile' is repeated; it first stands on line 6",
        "7:32: error: unknown profile 'px_6_0'; did you mean 'ps_6_0' or 'vs_6_0' or 'ms_6_0'?",
        "7:50: error: unknown pipeline 'on'; did you mean 'one'?",
        "8:3: error: 'c' and 'b' have the same output, SAME.dxil",
        "9:48: error: the output '../d' is outside the output folder",
        "10:7: error: unknown key 'sorce' in 'e'; did you mean 'source'?",
    ]
    done = tree.cli("build", "--report", "report.json", status=2)
    assert len(done.stderr.splitlines()) == len(json.loads((tree.root / "report.json").read_text())["errors"]) == 11


BOMB = "x0: &x0 [a, a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x{i + 1}: &x{i + 1} [{f'*x{i}, ' * 10}]\n" for i in range(12)
)
AXES = ", ".join(f"A{i}: [0, 1]" for i in range(40))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", "the config is empty"),
        ("[a]", "takes a mapping, not a list"),
        ("version: 2", "'version' cannot be '2'"),
        ("a: [", "not valid YAML"),
        ("shaders:\n\ta: 1", "tabs"),
        ("shaders: {a: {source: *.hlsl}}", "quote a pattern"),
        ('include_dirs: ["C:\\shaders"]', "backslash"),
        ("a: \0", "not valid YAML"),
        ("version: 1\n---\nversion: 1", "a second starts here"),
        ("defines: !!python/object:os.system {}", "not supported"),
        ("defines: [A=1]", "takes a mapping"),
        ("defines: {A=1: }", "write 'NAME: value'"),
        ('defines: {A: "1\\n#error"}', "line break"),
        ("args: [-Fo, x]", "choose files with 'outputs'"),
        ("args: [-HV]", "lacks its value"),
        ("outputs: [pbd]", "did you mean 'pdb'"),
        ("timeout: soon", "seconds, not 'soon'"),
        ("extension: ../x", "not a file extension"),
        ("pack: /etc/x", "outside the output folder"),
        ("include: [shaderlink.yaml]", "cycle"),
        ("include: [other.yaml]", "does not exist"),
        ("pipeline: [rename: {from: a, to: 'b c'}]", "must be an HLSL name"),
        ("pipeline: [rename: {from: a}]", "lacks the option 'to'"),
        ("pipeline: [clone: {from: a, to: b, export: maybe}]", "true or false"),
        ("shaders: {a: {source: a.hlsl}}", "lacks the key 'profile'"),
        ("shaders: {a: {source: '*.fx', profile: ps_6_0}}", "matches no file"),
        ("shaders: {a: {source: '*.hlsl', profile: {'*PS*': ps_6_0}}}", "matches no pattern"),
        (f"shaders: {{a: {{{A}, output: 'C:\\x'}}}}", "outside the output folder"),
        (f"shaders: {{a: {{{A}, output: '{{nam}}'}}}}", "did you mean 'name'"),
        (f"shaders: {{a: {{{A}, permutations: {{X: []}}}}}}", "has no values"),
        (f"shaders: {{a: {{{A}, permutations: {{X: [1, 1]}}}}}}", "repeats a value"),
        (f"shaders: {{a: {{{A}, permutations: {{FOG: [1]}}, exclude: [{{FOGG: 1}}]}}}}", "did you mean 'FOG'"),
        (f"shaders: {{a: {{{A}, permutations: {{X: [LOW]}}, exclude: [{{X: LOWW}}]}}}}", "did you mean 'LOW'"),
        (f"shaders: {{a: {{{A}, target: spirv, pipeline: [internalize]}}}}", "a pipeline works on DXIL only"),
        (f"shaders: {{a: {{{A}, args: [-spirv], outputs: [llvm]}}}}", "no 'llvm' output"),
        (f"shaders: {{a: {{{A}}}}}\nlinks: {{l: {{inputs: [a], profile: ps_6_0}}}}", "only a DXIL library"),
        (f"shaders: {{brdf: {{{LIBRARY}}}}}\nlinks: {{l: {{inputs: [brfd], profile: ps_6_0}}}}", "did you mean 'brdf'"),
        (f"shaders: {{a: {{{LIBRARY}}}}}\nlinks: {{l: {{inputs: [a, a], profile: ps_6_0}}}}", "the same name"),
        (
            "shaders: {g: {source: '*.hlsl', profile: ps_6_0}}\nlinks: {l: {inputs: [g], profile: ps_6_0}}",
            "'a' cannot be linked",
        ),
        (
            "shaders: {g: {source: '*.hlsl', profile: lib_6_3, ignore: [a.hlsl]}}\nlinks: {l: {inputs: [g], profile: ps_6_0}}",
            "no shader to link",
        ),
        pytest.param(BOMB, "aliases expand to more than the limit", id="aliases"),
        pytest.param("[" * 500, "nested deeper than the limit", id="nesting"),
        pytest.param(
            f"shaders: {{a: {{{A}, permutations: {{{AXES}}}}}}}", "limit of 1,000,000 jobs", id="permutations"
        ),
    ],
)
def test_one_clear_error(tree, config, expected):
    found = problems(tree, config)
    assert len(found) == 1
    assert re.match(r"shaderlink\.yaml:\d+:\d+: error: ", found[0])
    assert expected in found[0]


def axes(count, prefix="A"):
    return "permutations: {%s}" % ", ".join(f"{prefix}{i}: [0, 1]" for i in range(count))


THREE = "output: '{variant}/{name}'\nvariants: {a: {}, b: {}, c: {}}\n"
TWO_LIBRARIES = f"shaders: {{p: {{{LIBRARY}, {axes(10)}}}, q: {{{LIBRARY}, {axes(9, 'B')}}}}}\n"
JOIN = "{inputs: [p, q], profile: lib_6_3}"


@pytest.mark.parametrize(
    ("config", "variants", "expected"),
    [
        (f"{THREE}shaders: {{s: {{{A}, {axes(19)}}}}}", "abc", "3:11: error: with 's' the build has 1,572,864 jobs"),
        (f"shaders: {{s: &s {{{A}, {axes(19)}}}, t: *s}}", "", "with 't' the build has 1,048,576 jobs"),
        (f"shaders: {{s: {{source: 's*.hlsl', profile: ps_6_0, entry: {[f'e{i}' for i in range(10001)]}}}}}", "", "1,000,100 jobs"),
        (f"shaders: {{s: {{{A}, {axes(15000)}}}}}", "", "over 1,000,000,000,000,000 jobs"),
        (f"{THREE}{TWO_LIBRARIES}links: {{l: {JOIN}}}", "abc", "with 'l' the build has 1,048,576 links"),
        (f"{TWO_LIBRARIES}links: {{l: {JOIN}, m: {{inputs: [l], profile: ps_6_3}}}}", "", "with 'm' the build has 1,048,576 links"),
    ],
    ids=["variants", "aliases", "files and entry points", "axes", "links in variants", "links of links"],
)  # fmt: skip
def test_too_many_are_refused_before_one_is_made(tree, config, variants, expected):
    tree.write({f"s{number}.hlsl": "" for number in range(100)})
    with cProfile.Profile() as profile:
        (found,) = problems(tree, config, list(variants))
    called = {name for _, _, name in pstats.Stats(profile).stats}
    assert (expected in found, "passes the limit of 1,000,000" in found) == (True, True), found
    assert ("plan" in called, "permutations" in called, "families" in called) == (True, False, "links" in expected)


def test_too_many_are_refused_before_aliased_options_or_links_are_read(tree):
    variants = [f"v{i}" for i in range(1001)]
    top = f"variants: {{v0: &v {{args: [-O1]}}, {', '.join(f'{each}: *v' for each in variants[1:])}}}\n"
    links = f"links: {{l: &l {{inputs: [p], profile: ps_6_3}}, {', '.join(f'l{i}: *l' for i in range(1000))}}}"
    for rest, noun in [(f"{axes(10)}}}}}", "jobs"), (f"}}}}\n{links}", "links")]:
        with cProfile.Profile() as profile:
            (found,) = problems(tree, f"{top}shaders: {{p: {{{LIBRARY}, {rest}", variants)
        assert f"passes the limit of 1,000,000 {noun}" in found
        assert "read_arguments" not in {name for _, _, name in pstats.Stats(profile).stats}


def test_the_limit_counts_only_the_variants_that_have_a_shader(tree, monkeypatch):
    monkeypatch.setattr("shaderlink.config.limits.MAX_UNITS", 8)
    config = f"{THREE}shaders: {{s: {{{A}, {axes(2)}, variants: [a, b]}}}}"
    assert len(plan(tree, config, list("abc")).units) == 8
    assert "12 jobs" in problems(tree, config.replace("[a, b]", "[a, b, c]"), list("abc"))[0]


def test_aliases_are_limited_in_depth_in_text_and_over_all_files(tree):
    deep = "".join(f"x{i + 1}: &x{i + 1} {'[' * 40}*x{i}{']' * 40}\n" for i in range(50))
    assert "3:49: error: nested deeper than the limit" in problems(tree, f"x0: &x0 a\n{deep}")[0]
    assert "limit of 128 MiB" in problems(tree, f"args: [&long {'x' * 2**20}{', *long' * 129}]")[0]

    def many(name):
        entry = f"{{{A}, variants: [], args: [{'-O1, ' * 1000}]}}"
        return f"shaders: {{{name}: &s {entry}, {', '.join(f'{name}{i}: *s' for i in range(1100))}}}\n"

    tree.write({"other.yaml": many("t")})
    with cProfile.Profile() as profile:
        (found,) = problems(tree, many("s") + "include: [other.yaml]")
    assert re.match(r"other.yaml:1:\d+: error: aliases expand to more than the limit of 2,000,000 values", found)
    assert pstats.Stats(profile).total_calls < 1_100_000, "the first file's aliases were not written out either"


def test_the_first_of_several_merged_mappings_wins(tree):
    config = f"defines: {{<<: [{{A: 1}}, {{A: 2, B: 2}}], B: 3}}\n{ONE_SHADER}"
    assert dict(plan(tree, config).units[0].defines) == {
        name: str(value) for name, value in yaml.safe_load(config)["defines"].items()
    }


def test_an_unknown_variant_and_an_oversized_file(tree):
    assert "did you mean 'debug'" in problems(tree, "variants: {debug: {}}", "debgu")[0]
    assert "larger than the limit of 32 MiB" in problems(tree, "#" * (33 * 2**20))[0]


def test_values_stay_as_typed(tree):
    job = plan(
        tree, f"defines: {{A: 010, B: ON, C: 1.10, D: 6_6, E: 'null', F: null, G: '', H: 1e3}}\n{ONE_SHADER}"
    ).units[0]
    assert dict(job.defines) == {"A": "010", "B": "ON", "C": "1.10", "D": "6_6", "E": "null", "G": "", "H": "1e3"}


def test_layers_and_arguments(tree):
    config = f"""
        include_dirs: [top]
        defines: {{A: 1, B: 1, C: 1}}
        args: [-nologo, -HV 2018]
        shaders: {{a: {{<<: {{{A}}}, include_dirs: own, defines: {{B: 2, C: null}}, args: [-I, 'x\\y', -O1]}}}}
        variants: {{v: {{defines: {{A: 3}}, args: [-Od]}}}}
        """
    job = plan(tree, config, "v").units[0]
    assert (job.include_dirs, job.args, job.defines) == (
        ("top", "own", "x/y"),
        ("-HV", "2018", "-O1", "-Od"),
        (("A", "3"), ("B", "2")),
    )


def test_an_axis_of_define_sets(tree):
    units = plan(
        tree, f"shaders: {{a: {{{A}, permutations: {{KIND: {{plain: {{}}, cloth: {{SHEEN: 1, COAT: 2}}}}}}}}}}"
    ).units
    assert [(job.id, job.permutation, job.defines) for job in units] == [
        ("a.KIND-plain.dxil", (("KIND", "plain"),), ()),
        ("a.KIND-cloth.dxil", (("KIND", "cloth"),), (("SHEEN", "1"), ("COAT", "2"))),
    ]


def test_globs_entry_lists_and_includes(tree):
    tree.write(
        dict.fromkeys(
            ["lib/src/skyPS.hlsl", "lib/src/post/blurCS.hlsl", "lib/src/oldPS.hlsl", "lib/src/ownPS.hlsl"], ""
        )
    )
    included = """
        include_dirs: [include]
        shaders:
          all: {source: 'src/**/*.hlsl', profile: {'*PS.hlsl': ps_6_0, '*CS.hlsl': cs_6_5}, ignore: ['old*']}
        """
    tree.write({"lib/base.yaml": included})
    units = plan(tree, f"include: [lib/base.yaml]\nshaders: {{ownPS: {{{A}}}, two: {{{A}, entry: [x, y]}}}}").units
    assert [(job.name, job.source, job.profile, job.entry) for job in units] == [
        ("post/blurCS", "lib/src/post/blurCS.hlsl", "cs_6_5", "main"),
        ("skyPS", "lib/src/skyPS.hlsl", "ps_6_0", "main"),
        ("ownPS", "a.hlsl", "ps_6_0", "main"),
        ("two_x", "a.hlsl", "ps_6_0", "x"),
        ("two_y", "a.hlsl", "ps_6_0", "y"),
    ]
    assert {job.include_dirs for job in units} == {("lib/include",)}


def test_output_names_are_distinct_and_safe_on_windows(tree):
    values = ["a", "A", "a/b", "a_b", "../..", "", "x" * 300, "y" * 300, 'q"*']
    names = [
        job.id for job in plan(tree, f"shaders: {{'nul': {{{A}, permutations: {{V: {json.dumps(values)}}}}}}}").units
    ]
    assert len({name.lower() for name in names}) == len(values)
    assert all(re.fullmatch(r"nul_[\w.-]{1,140}", name) for name in names)


def test_the_schema_accepts_the_examples_and_rejects_a_typo(tree):
    validator = jsonschema.Draft202012Validator(schema := json.loads(tree.cli("schema").stdout))
    validator.check_schema(schema)
    for config in (REPOSITORY / "configs").glob("*.yaml"):
        validator.validate(yaml.safe_load(config.read_text()))
    assert not validator.is_valid({"shaders": {"a": {"source": "a", "profil": "ps_6_0"}}})
    assert not validator.is_valid({"pipeline": [{"internalize": {"export": []}}]})


def test_planning_is_linear_in_generated_lists(tree):
    """Counted in calls, not in time."""

    def calls(size):
        excluded = ", ".join(f"{{M: {m}, Q: {q}}}" for m in range(size) for q in range(2) if q)
        links = ", ".join(
            f"l{m}: {{inputs: [{{shader: a, defines: {{M: {m}}}}}], profile: lib_6_3}}" for m in range(size)
        )
        names = [f"s{m}.hlsl" for m in range(size)]
        text = f"""
            shaders:
              a: {{{LIBRARY}, permutations: {{M: {list(range(size))}, Q: [0, 1]}}, exclude: [{excluded}]}}
              all: {{source: 's*.hlsl', profile: {dict.fromkeys(names, "ps_6_0")}, ignore: {names[::2]}}}
            links: {{{links}}}
            """
        tree.write(dict.fromkeys(names, ""))
        with cProfile.Profile() as profile:
            assert len(plan(tree, text).units) == 2.5 * size
        return pstats.Stats(profile).total_calls

    assert calls(40) * 11 > calls(400)


def test_a_missing_config_or_entry_point_says_what_to_do(tree):
    assert "Name a config after the command, or write one" in tree.cli("build", status=2).stderr
    tree.configure("shaders: {a: {source: a.hlsl, profile: ps_6_0}}", a="float4 Pixel() : SV_Target { return 1; }")
    assert "name it under 'entry'" in tree.cli("build", status=1).stderr
