"""`shaderlink import FILE.vcxproj`, through the real MSBuild."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from shaderlink.diagnostics import UsageError
from shaderlink.importers.additional_options import additional_arguments
from shaderlink.importers.msbuild.program import find_msbuild

from support.tree import COMMAND, PIXEL, REPOSITORY, Tree, missing, run, tool, without_digest

DEBUG, RELEASE = (f"Condition=\"'$(Configuration)|$(Platform)'=='{each}|x64'\"" for each in ("Debug", "Release"))
PROJECT = rf"""<?xml version="1.0" encoding="utf-8"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <ItemGroup Label="ProjectConfigurations">
    <ProjectConfiguration Include="Debug|x64" /><ProjectConfiguration Include="Release|x64" />
  </ItemGroup>
  <Import Project="$(VCTargetsPath)\Microsoft.Cpp.Default.props" />
  <PropertyGroup {DEBUG}><UseDebugLibraries>true</UseDebugLibraries></PropertyGroup>
  <Import Project="$(VCTargetsPath)\Microsoft.Cpp.props" />
  <Import Project="$(VCTargetsPath)\BuildCustomizations\masm.props" />
  <ImportGroup><Import Project="sheets\common.props" Condition="exists('sheets\common.props')" /></ImportGroup>
  <PropertyGroup><OutDir>bin\$(Platform)\</OutDir><Level>4</Level></PropertyGroup>
  <ItemDefinitionGroup {RELEASE}>
    <FxCompile><PreprocessorDefinitions>N=$(Level);%(PreprocessorDefinitions)</PreprocessorDefinitions></FxCompile>
  </ItemDefinitionGroup>
  <ItemGroup>
    <FxCompile Include="fx\Sky.hlsl">
      <ShaderType {DEBUG}>Pixel</ShaderType><ShaderType {RELEASE}>Pixel</ShaderType>
      <VariableName>g_p%(Filename)</VariableName>
      <HeaderFileOutput>$(IntDir)\CompiledShaders\%(Filename).hlsl.h</HeaderFileOutput>
      <AdditionalOptions>/Zpr $(Unknown) %(AdditionalOptions)</AdditionalOptions>
    </FxCompile>
    <FxCompile Include="Rays.hlsl">
      <ShaderType>Library</ShaderType><ShaderModel>6.3</ShaderModel><EntryPointName />
      <ExcludedFromBuild {DEBUG}>true</ExcludedFromBuild>
    </FxCompile>
    <FxCompile Include="Old.fx"><ShaderType>Effect</ShaderType></FxCompile>
  </ItemGroup>
  <Import Project="$(VCTargetsPath)\Microsoft.Cpp.targets" />
</Project>
"""
SHEET = r"""<Project><ItemDefinitionGroup><FxCompile>
  <ShaderModel>6.1</ShaderModel><PreprocessorDefinitions>BASE</PreprocessorDefinitions>
  <AdditionalIncludeDirectories>$(MSBuildThisFileDirectory)..\inc;%(AdditionalIncludeDirectories)</AdditionalIncludeDirectories>
</FxCompile></ItemDefinitionGroup></Project>"""
ONE_CONFIGURATION = r"""<Project><ItemGroup><ProjectConfiguration Include="Release|x64" /></ItemGroup>
<Import Project="$(VCTargetsPath)\Microsoft.Cpp.Default.props" /><Import Project="$(VCTargetsPath)\Microsoft.Cpp.props" />
<ItemDefinitionGroup><FxCompile><ShaderType>Pixel</ShaderType><ShaderModel>6.0</ShaderModel></FxCompile></ItemDefinitionGroup>
BODY
<Import Project="$(VCTargetsPath)\Microsoft.Cpp.targets" /></Project>"""
MATRIX = "float2x2 m;\n" + PIXEL % "m[0][1]"


@pytest.fixture(scope="module", autouse=True)
def msbuild(tmp_path_factory):
    try:
        find_msbuild(str(tmp_path_factory.mktemp("msbuild")))
    except UsageError:
        missing("MSBuild")


@pytest.fixture
def project(tree):
    sky = '#include "h.hlsli"\n#ifndef N\n#define N 0\n#endif\nfloat2x2 m;\n' + PIXEL % "m[0][1] * N + BASE"
    files = {"fx/Sky.hlsl": sky, "Rays.hlsl": "export int f() { return N; }", "inc/h.hlsli": ""}
    return tree.write({"game.vcxproj": PROJECT, "sheets/common.props": SHEET, **files})


def imported(tree, body, sources="a", **options):
    """Imports a project of one configuration, and returns the warnings."""
    tree.write({f"{each}.hlsl": MATRIX for each in sources.split()})
    done = tree.write({"game.vcxproj": ONE_CONFIGURATION.replace("BODY", body)}).cli(
        "import", "game.vcxproj", **options
    )
    tree.write({"shaderlink.yaml": done.stdout})
    return done.stderr


def shaders_of(tree):
    """Each entry of the config, with what the variant adds."""
    config = yaml.load((tree.root / "shaderlink.yaml").read_text(), yaml.BaseLoader)
    return {name: config["variants"]["Release"] | entry for name, entry in config["shaders"].items()}


def items(**metadata):
    """An item for each keyword, with that text inside it."""
    listed = (f'<FxCompile Include="{name}.hlsl">{text}</FxCompile>' for name, text in metadata.items())
    return f"<ItemGroup>{''.join(listed)}</ItemGroup>"


def options(text):
    return f"<AdditionalOptions>{text}</AdditionalOptions>"


def defining(macro):
    value = f"<PreprocessorDefinitions>%(PreprocessorDefinitions);{macro}</PreprocessorDefinitions>"
    return f"<ItemDefinitionGroup><FxCompile>{value}</FxCompile></ItemDefinitionGroup>"


def sheets(macros):
    return {path: f"<Project>{defining(macro)}</Project>" for path, macro in macros.items()}


def test_each_configuration_becomes_a_variant(project):
    done = project.cli("import", "game.vcxproj")
    unknown, effect = done.stderr.splitlines()
    assert "$(Unknown) of game.vcxproj:20" in unknown and "Old.fx: it is left out" in effect
    report = project.write({"shaderlink.yaml": done.stdout}).build(variant=["Debug", "Release"])
    sky = ["Sky.cso", "CompiledShaders/Sky.hlsl.h"]
    assert sorted(project.outputs()) == sorted(
        [*(f"{a}/{b}" for a in ("Debug", "Release") for b in sky), "Release/Rays.cso"]
    )
    assert (report.compiles, b" g_pSky[" in project.output("Debug/CompiledShaders/Sky.hlsl.h")) == (3, True)
    common = ("-T", "ps_6_1", "-E", "main", "-I", "inc")
    assert without_digest(project.output("Release/Sky.cso")) == project.directly(
        "fx/Sky.hlsl", *common, "-DN=4", "-DBASE", "-Zpr"
    )
    debug = ("-D", "BASE=1", "-Od", "-Zi", "/Zpr", "-Qembed_debug")
    assert without_digest(project.output("Debug/Sky.cso")) == project.directly("fx/Sky.hlsl", *common, *debug)
    assert without_digest(project.output("Release/Rays.cso")) == project.directly("Rays.hlsl", "-Tlib_6_3", "-DN=4")


def test_a_project_as_visual_studio_saves_it_in_a_folder_with_any_name(project, tmp_path):
    expected = project.cli("import", "game.vcxproj").stdout
    for encoding, folder in (("utf-8-sig", "my game (é), v2--b"), ("utf-16", "100% $(x)'s @#")):
        text = PROJECT.replace("utf-8", encoding.removesuffix("-sig")).replace("\n", "\r\n")
        copy = project.copy_to(tmp_path / folder).write({"game.vcxproj": text.encode(encoding)})
        assert copy.cli("import", "game.vcxproj").stdout == expected


def test_a_folder_that_msbuild_misreads_is_refused_where_a_file_names_its_own_place(tmp_path):
    for folder, sign in (("My%20Game", "%20"), ("a;b", ";")):
        tree = Tree(tmp_path / folder).write({"inc/h.hlsli": "", **sheets({"Directory.Build.props": "PROPS"})})
        assert imported(tree, items(a=options('/I "$(ProjectDir)inc"'))) == ""
        assert [shaders_of(tree)["a"][key] for key in ("include_dirs", "defines")] == [["inc"], {"PROPS": "1"}]
        said = imported(tree, items(a=options('/I "$(MSBuildThisFileDirectory)inc"')), status=2)
        assert f"it misreads the '{sign}' in the $(MSBuildThisFileDirectory) of {tree.root}/game.vcxproj" in said


def test_every_way_to_give_a_shader_a_setting(tmp_path):
    solution = Tree(tmp_path / "all").write({"all.slnx": '<Solution><Project Path="src/game.vcxproj" /></Solution>'})
    solution.write(
        sheets({"top.props": "SOLUTION", "Directory.Build.props": "PROPS", "Directory.Build.targets": "TARGETS"})
    )
    tree = Tree(solution.root / "src").write(sheets({"sheets/case.props": "CASE", "more/probed.props": "EXISTS"}))
    tree.write({"global.json": '{"sdk": {"version": "1.0.0"}}', "Directory.Build.rsp": "-target:Fail"})
    body = rf"""
        <Import Project="$(SolutionDir)top.props" /><Import Project="Sheets\Case.props" />
        <ImportGroup Condition="Exists('$(ProjectDir)More\Probed.props')"><Import Project="More\Probed.props" /></ImportGroup>
        <Choose><When Condition="('$(Platform)'=='ARM' or 2 &gt; 1) and !false">{defining("WHEN")}</When>
        <Otherwise>{defining("OTHERWISE")}</Otherwise></Choose>
        {defining("NAME=$(Configuration.ToUpper())_%(Filename);SYSTEM=$(OS)")}
        <ItemGroup>
          <FxCompile Include="fx\*.hlsl" Exclude="fx\skip.hlsl" />
          <FxCompile Include="FX\Deep\**\*.hlsl;A.hlsl" /><FxCompile Remove="FX\gone.hlsl" />
          <FxCompile Update="a.hlsl" EntryPointName="Other" />
        </ItemGroup>"""
    tree.write({f"{each}.hlsl": MATRIX for each in ("a", "fx/deep/[b]", "fx/skip", "fx/gone")})
    before = set(solution.root.rglob("*"))
    assert imported(tree, body) == ""
    assert {each.name for each in set(solution.root.rglob("*")) - before} == {"game.vcxproj", "shaderlink.yaml"}
    macros = dict.fromkeys(["PROPS", "SOLUTION", "CASE", "EXISTS", "WHEN", "TARGETS"], "1") | {"SYSTEM": "Windows_NT"}
    assert {each["source"]: (each["defines"], each.get("entry")) for each in shaders_of(tree).values()} == {
        "a.hlsl": (macros | {"NAME": "RELEASE_A"}, "Other"),
        "fx/deep/[b].hlsl": (macros | {"NAME": "RELEASE_[b]"}, None),
    }


def test_what_msbuild_cannot_see_here_gets_a_warning_with_its_line(tree):
    body = r"""<Import Project="..\vcpkg\vcpkg.props" />
        <ItemGroup><FxCompile Include="fx\*.hlsl" Exclude="FX\b.hlsl" /></ItemGroup>
        <ItemGroup><FxCompile Include="$(Engine)more\*.hlsl" /></ItemGroup>
        <ItemGroup Condition="'$(Edition)' == 'full'"><FxCompile Include="a.hlsl" /></ItemGroup>
        <Target Name="More" BeforeTargets="FxCompile"><ItemGroup><FxCompile Include="a.hlsl" /></ItemGroup></Target>
        <ItemGroup><CustomBuild Include="c.hlsl" Command="dxc.exe -T ps_6_0 c.hlsl" /></ItemGroup>
        <PropertyGroup><Kit>$(Registry:HKEY_CURRENT_USER\Kit@Version)</Kit></PropertyGroup>
        """ + defining("LIST=a%3Bb;KIT=$(Kit)")
    said = imported(tree, body, "a fx/a fx/b")
    causes = {
        4: "the import ../vcpkg/vcpkg.props",
        5: r"correct the letter case of 'FX\b.hlsl'",
        6: "a shader depends on $(Engine)",
        7: "a shader depends on $(Edition)",
    }
    causes |= {8: "this target", 10: "a shader depends on Registry:", 11: "'%(PreprocessorDefinitions);LIST=a%3Bb;"}
    assert [cause for line, cause in causes.items() if f"game.vcxproj:{line}: {cause}" not in said] == []
    assert "c.hlsl: a CustomBuild step" in said and not (tree.root.parent / "vcpkg").exists()


def test_only_an_unset_property_that_decides_a_shader_gets_a_warning(tree):
    tree.write({"other.props": "<Project />", **sheets({"fx.props": "SHEET"})})
    body = f"""<Import Project="fx.props" Condition="'$(ByImport)' != ''" />
        <PropertyGroup Condition="'$(ByGroup)' == ''"><Level>1</Level><Level Condition="'$(ByLine)' != ''">2</Level></PropertyGroup>
        <Choose><When Condition="'$(ByChoice)' == '' and '$(PlatformToolset)' != ''">{defining("N=$(Level)")}</When></Choose>
        <Import Project="other.props" Condition="'$(ForOtherFiles)' != ''" />
        <PropertyGroup Condition="'$(ForOtherValues)' == ''"><Other>$(InOtherValues)</Other></PropertyGroup>"""
    said = imported(tree, body + items(a=""))
    assert sorted(re.findall(r"vcxproj:(\d+): a shader depends on \$\((\w+)\)", said)) == [
        ("4", "ByImport"),
        ("5", "ByGroup"),
        ("5", "ByLine"),
        ("6", "ByChoice"),
    ]
    assert shaders_of(tree)["a"]["defines"] == {"N": "1"}


def test_a_platform_that_is_not_installed_gets_no_other_platforms_shader_model(tree):
    console = ONE_CONFIGURATION.replace("x64", "Gaming.Xbox.Scarlett.x64").replace("<ShaderModel>6.0</ShaderModel>", "")
    body = items(a="<ShaderModel>6.4</ShaderModel>", b="")
    tree.write({"game.vcxproj": console.replace("BODY", body), "a.hlsl": MATRIX, "b.hlsl": MATRIX})
    done = tree.cli("import", "game.vcxproj")
    platform, left_out = done.stderr.splitlines()
    assert "the platform Gaming.Xbox.Scarlett.x64 is not installed" in platform and "b.hlsl: it is left out" in left_out
    assert [each["profile"] for each in shaders_of(tree.write({"shaderlink.yaml": done.stdout})).values()] == ["ps_6_4"]


def test_the_projects_own_compiler_is_named(tree):
    body = "<PropertyGroup><FxcToolPath>$(ProjectDir)tools</FxcToolPath></PropertyGroup>" + items(a="")
    assert f"its FXCToolPath names the compiler in {tree.root}/tools;" in imported(tree, body)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_backslashes_stay_in_macros_beside_a_path(tree, encoding):
    """MSBuild on Linux turns them into slashes in a value that starts with a real folder, as these do."""
    body = r"""<PropertyGroup><Options>/I inc\sub /D NAME=\"sky\"</Options></PropertyGroup>
        <ItemGroup><FxCompile Include="**\*.hlsl" PreprocessorDefinitions="inc\x;LINE='\n'">
          <AdditionalOptions>$(ProjectDir)inc\.. $(Options) /Zi /Fd "$(OutDir)\" /Zpr</AdditionalOptions>
          <PreprocessorDefinitions>%(PreprocessorDefinitions);URL=a//é</PreprocessorDefinitions>
        </FxCompile></ItemGroup>"""
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + ONE_CONFIGURATION.replace("BODY", body)
    tree.write({"game.vcxproj": text.encode(encoding), "inc/sub/a.hlsl": MATRIX})
    (shader,) = shaders_of(tree.write({"shaderlink.yaml": tree.cli("import", "game.vcxproj").stdout})).values()
    assert [shader["defines"][name] for name in ("NAME", "LINE", "URL")] == ['"sky"', r"'\n'", "a//é"]
    assert (shader["include_dirs"], shader["args"]) == (["inc/sub"], ["/Zi", "/Zpr", "-Fd", "PDB/"])
    assert (tree.root / "game.vcxproj").read_bytes() == text.encode(encoding)


def test_a_source_that_a_config_would_give_to_another_compiler_is_named(tree):
    said = imported(tree.write({"a.slang": MATRIX}), '<ItemGroup><FxCompile Include="a.slang" /></ItemGroup>')
    assert "a.slang: a config does not take a file with this extension for HLSL" in said


def test_what_does_not_apply_to_a_project_is_refused(tree):
    assert "unrecognized arguments: -D A" in tree.cli("import", "game.vcxproj", "-D", "A", status=2).stderr
    assert "import each .vcxproj" in tree.write({"all.sln": ""}).cli("import", "all.sln", status=2).stderr


def test_an_option_goes_or_stays_with_its_value(tree):
    lost = ['/I "$(Sdk)include"', "/I $(Sdk)", "/I$(Sdk)", "/D $(Sdk)", "-HV $(Sdk)", "/I $(Empty)", '/I "$(Empty)"']
    lost += ["/I $(FromSdk)", "/Fx listing.asm", "/Fre a.bin", "-O4", "@more.rsp", "-fvk-b-shift 1 $(Sdk)"]
    cases = {f"s{index}": options(f"{each} /Zpr") for index, each in enumerate(lost)}
    body = "<PropertyGroup><Empty /><FromSdk>$(Sdk)inc</FromSdk></PropertyGroup>" + items(**cases)
    said = imported(tree, body, " ".join(cases))
    assert [name for name in cases if f"{name}.hlsl" not in said] == []
    assert [(each["args"], each.keys() & {"defines", "include_dirs"}) for each in shaders_of(tree).values()] == [
        (["/Zpr"], set())
    ] * len(lost)
    tree.build(variant="Release")
    assert without_digest(tree.output("Release/s0.cso")) == tree.directly("s0.hlsl", "-Tps_6_0", "-Zpr")


def test_the_environment_sets_a_property(tree):
    tree.write({"sdk/include/h.hlsli": "", **sheets({"top/top.props": "SOLUTION"})})
    body = '<Import Project="$(SolutionDir)top.props" />' + items(a=options('/I "$(Sdk)include"'))
    assert imported(tree, body, env={"SDK": f"{tree.root}/sdk/", "SolutionDir": f"{tree.root}/top"}) == ""
    assert [shaders_of(tree)["a"][key] for key in ("include_dirs", "defines")] == [["sdk/include"], {"SOLUTION": "1"}]


def test_additional_options_replace_the_metadata(tree):
    tree.write({"my inc/h.hlsli": "", "b.hlsl": '#include "h.hlsli"\nfloat4 Other() : SV_Target { return N; }'})
    more = r'/T ps_6_7 /EOther /D "N=1 + 2" /I "My Inc" /Fo $(OutDir)x\b.bin /Fh"$(OutDir)x\b.inc" /Vn g_b'
    library = "<ShaderType>Library</ShaderType><ShaderModel>6.1</ShaderModel>"
    body = items(
        a=options('/Zi /Fd "$(OutDir)%(Filename).pdb"'),
        b=options(more),
        c=options("/Zi /Fd $(OutDir)pdbs\\"),
        d=library,
    )
    (warning,) = imported(tree, body, "a c d").splitlines()
    assert "d.hlsl: DXC now compiles lib_6_1 only without validation" in warning
    tree.build(variant="Release")
    assert without_digest(tree.output("Release/x/b.bin")) == tree.directly(
        "b.hlsl", "-Tps_6_7", "-EOther", "-DN=1 + 2", "-I", "my inc"
    )
    assert b" g_b[" in tree.output("Release/x/b.inc") and tree.output("Release/a.pdb")
    assert len(list(tree.out.glob("Release/pdbs/*.pdb"))) == 1


@pytest.mark.parametrize("words", [["-DA=a b"], ['-DS="x y/"', "-DT"], ["-I", "a b\\", "-I", "c\\d\\"], ['-DQ=\\"']])
def test_additional_options_are_split_as_windows_splits_them(words):
    assert [word for each in additional_arguments(subprocess.list2cmdline(words)) for word in each.words] == words


@pytest.mark.parametrize("following", ["/Zpr", "/DX=1", "-DX=1", "/Iinc/more", "-Wno-conversion", "-novel"])
def test_an_option_is_never_the_value_of_another(following):
    assert [each.words for each in additional_arguments(f"/I {following}")] == [("/I",), (following,)]


def test_a_real_folder_that_starts_like_an_option_is_a_value(monkeypatch):
    monkeypatch.setattr(os.path, "isdir", "/Data".__eq__)
    assert [each.values for each in additional_arguments("/I /Data/game")] == [("/Data/game",)]


def test_all_metadata_is_carried_over_or_named(tree):
    switches = "DisableOptimizations EnableDebuggingInformation TreatWarningAsError AllResourcesBound EnableUnboundedDescriptorTables"
    carried = (
        "".join(f"<{each}>True</{each}>" for each in switches.split())
        + r"<SetRootSignature>RS\a.bin</SetRootSignature>"
    )
    named = [
        "AssemblerOutput",
        "AssemblerOutputFile",
        "CompileD2DCustomEffect",
        "ConsumeExportFile",
        "GenerateExportFile",
        "Novel",
    ]
    old = "<ShaderModel>4.0_level_9_3</ShaderModel>" + options("-HV 2021")
    body = items(a=carried, b=carried + old, c="".join(f"<{each}>true</{each}>" for each in named))
    said = imported(tree.write({"rs/a.bin": ""}), body, "a b c")
    assert [each for each in (*named, "b.hlsl: '-HV 2021'", "b.hlsl: '-setrootsignature") if each not in said] == []
    shaders, common, unbounded = (
        shaders_of(tree),
        ["-Od", "-Zi", "-WX", "-all_resources_bound"],
        "-enable_unbounded_descriptor_tables",
    )
    assert shaders["a"]["args"] == [*common, unbounded, "-setrootsignature", "rs/a.bin"]
    assert [shaders["b"][key] for key in ("profile", "target", "args", "dxbc_args")] == [
        "ps_4_0_level_9_3",
        "dxbc",
        common,
        [unbounded],
    ]
    assert "Release/b.cso" in tree.cli("outputs", "--variant", "Release").stdout


def test_a_header_keeps_the_path_that_the_cpp_includes(tree):
    places = {
        r"$(SolutionDir)..\bin\$(Configuration)\Generated\%(Filename).h": "Generated/s0.h",
        r"$(TargetDir)$(ProjectName)\%(Filename).h": "game/s1.h",
        "%(FullPath).h": "s2.hlsl.h",
        r"%(RootDir)%(Directory)made\%(Filename).h": "made/s3.h",
        r"..\gen\gpu\%(Filename).h": "gpu/s4.h",
        r"..\other\gpu\%(Filename).h": "other/gpu/s5.h",
        r"$(Unset)\gpu\%(Filename).h": "gpu/s6.h",
        "$(IntDir)%(Filename).dxil.h": "s7.dxil.h",
    }
    cases = {
        f"s{index}": f"<ObjectFileOutput /><HeaderFileOutput>{each}</HeaderFileOutput>"
        for index, each in enumerate(places)
    }
    body = r"""<PropertyGroup><OutDir>$(SolutionDir)..\bin\$(Configuration)</OutDir></PropertyGroup>
        <ItemGroup><ClCompile Include="a.cpp" AdditionalIncludeDirectories="..\gen" /></ItemGroup>"""
    moved, cut = imported(tree, body + items(**cases), " ".join(cases)).splitlines()
    assert "s2.hlsl, s3.hlsl, s4.hlsl and 2 more: an output lies outside" in moved and "$(Unset)" in cut
    tree.build(variant="Release")
    assert sorted(tree.outputs()) == sorted(f"Release/{each}" for each in places.values())


def test_a_binary_keeps_each_of_its_extensions(tree):
    names = {"a": "a.cso.cso", "b": "b.dxil.bin"}
    body = items(**{key: f"<ObjectFileOutput>$(OutDir){name}</ObjectFileOutput>" for key, name in names.items()})
    assert imported(tree, body, "a b") == ""
    tree.build(variant="Release")
    assert sorted(tree.outputs()) == [f"Release/{each}" for each in names.values()]


def test_a_config_that_a_build_would_refuse_gets_a_warning(tree):
    said = imported(tree, items(**{"a": "", "b/a": ""}), "a b/a")
    assert "edit the config before you build it: 'b/a' and 'a' have the same output, Release/a.cso" in said


def test_visual_studios_own_files_are_used_where_they_are_installed(tree, tmp_path):
    installed = Tree(shutil.copytree(REPOSITORY / "shaderlink/importers/msbuild/cpp_fallbacks", tmp_path / "VC"))
    installed.edit("Microsoft.Cpp.props", ">main<", ">Installed<")
    installed.edit("Microsoft.Cpp.targets", "</Project>", f'<Target Name="FxCompile">{items(b="")}</Target></Project>')
    assert imported(tree, items(a=""), env={"VCTargetsPath": str(installed.root)}) == ""
    assert shaders_of(tree)["a"]["entry"] == "Installed"


LONG = "<A>" + "x" * 60_000 + "</A>"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("<ItemGroup>", "game.vcxproj(5,"),
        ("<PropertyGroup Condition=\"'a' === 'b'\" />", "game.vcxproj(4,"),
        (r'<Import Project="$(Sdk)\sdk.props" />', "$(Sdk)"),
        (r'<ItemGroup><FxCompile Include="$(Root)\**\*.hlsl" /></ItemGroup>', "MSB5029"),
        ("<PropertyGroup><L>xx</L>" + "<L>$(L)$(L)</L>" * 40 + "</PropertyGroup>", "limit of 256 MiB"),
        (items(a=LONG + "<B>%(A)%(A)</B>"), "the B of a.hlsl passes the limit"),
        (items(a=options('/D "A')), "AdditionalOptions of a.hlsl, a quote is never closed"),
        (items(a="<ShaderType />"), "it has no ShaderType"),
        ("", "no FxCompile item"),
    ],
    ids=["xml", "condition", "import", "whole-drive", "memory", "length", "quote", "type", "empty"],
)
def test_a_wrong_project(tree, body, said):
    message = imported(tree, body, status=2)
    assert said in message and "/root/" not in message.replace(str(tree.root), "")


def deep_items(count):
    listed = (f'<FxCompile Include="{"d/" * 1500}{index}.hlsl" />' for index in range(count))
    return f"<ItemGroup>{''.join(listed)}</ItemGroup>"


def for_all(metadata):
    return f"<ItemDefinitionGroup><FxCompile>{metadata}</FxCompile></ItemDefinitionGroup>"


MANY_PROPERTIES = "".join(f"$(p{index})" for index in range(4000))
EXPANDING = {
    "value": (for_all(f"<B>{'%(FullPath)' * 400_000}</B>") + deep_items(1), "passes the limit of 65,536"),
    "total": (
        for_all("".join(f"<B{index}>{'%(FullPath)' * 20}</B{index}>" for index in range(100))) + deep_items(200),
        "all its shaders and configurations passes the limit",
    ),
    "configurations": (
        "<ItemGroup>"
        + "".join(f'<ProjectConfiguration Include="C{index}|x64" />' for index in range(256))
        + "</ItemGroup>",
        "limit of 256 configurations",
    ),
    # MSBuild expands nothing in a group whose condition is false.
    "path": (
        f"""<PropertyGroup>{LONG}</PropertyGroup>
        <PropertyGroup Condition="false"><B Condition="Exists('{"$(A)" * 50_000}')" /></PropertyGroup>""",
        "no FxCompile item",
    ),
    "condition": (
        f"""<ItemGroup Condition="'{MANY_PROPERTIES}' != ''">{'<FxCompile Include="a.hlsl" />' * 40_000}</ItemGroup>""",
        "no FxCompile item",
    ),
}


@pytest.mark.parametrize("form", EXPANDING)
def test_a_small_project_that_expands_ends_within_a_gibibyte(tree, form):
    body, said = EXPANDING[form]
    tree.write({"game.vcxproj": ONE_CONFIGURATION.replace("BODY", body)})
    limited = (tool("prlimit"), f"--as={2**30}", *COMMAND)
    assert said in run(*limited, "import", "game.vcxproj", cwd=tree.root, status=2).stderr


def test_how_msbuild_is_found(tree, tmp_path):
    nowhere = {"PATH": str(tmp_path), "DOTNET_ROOT": "", "HOME": str(tmp_path)}
    assert "needs MSBuild 17.8 or later" in imported(tree, items(a=""), env=nowhere, status=2)
    search = os.pathsep.join([os.environ["PATH"], os.environ.get("DOTNET_ROOT", ""), os.path.expanduser("~/.dotnet")])
    home = Path(shutil.which("dotnet", path=search) or missing("dotnet")).resolve().parent
    shutil.copy(home / "dotnet", tmp_path)  # Without the SDK beside it, this one is of no use.
    assert f"passed over {tmp_path}/dotnet" in imported(tree, items(a=""), env=nowhere, status=2)
    assert imported(tree, items(a=""), env=nowhere | {"DOTNET_ROOT": str(home)}) == ""
