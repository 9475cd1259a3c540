"""`shaderlink import FILE.vcxproj`."""

import pytest
from support import PIXEL, without_digest

DEBUG, RELEASE = (f"Condition=\"'$(Configuration)|$(Platform)'=='{each}|x64'\"" for each in ("Debug", "Release"))
PROJECT = f"""<?xml version="1.0" encoding="utf-8"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <ItemGroup Label="ProjectConfigurations">
    <ProjectConfiguration Include="Debug|x64" /><ProjectConfiguration Include="Release|x64" />
  </ItemGroup>
  <Import Project="$(VCTargetsPath)\\Microsoft.Cpp.props" />
  <ImportGroup><Import Project="sheets\\common.props" Condition="exists('sheets\\common.props')" /></ImportGroup>
  <PropertyGroup><OutDir>bin\\$(Platform)\\</OutDir><Level>4</Level></PropertyGroup>
  <ItemDefinitionGroup {RELEASE}>
    <FxCompile><PreprocessorDefinitions>N=$(Level);%(PreprocessorDefinitions)</PreprocessorDefinitions></FxCompile>
  </ItemDefinitionGroup>
  <ItemGroup>
    <FxCompile Include="fx\\Sky.hlsl">
      <ShaderType {DEBUG}>Pixel</ShaderType><ShaderType {RELEASE}>Pixel</ShaderType>
      <VariableName>g_p%(Filename)</VariableName>
      <HeaderFileOutput>$(IntDir)\\CompiledShaders\\%(Filename).hlsl.h</HeaderFileOutput>
      <AdditionalOptions>/Zpr $(Unknown) %(AdditionalOptions)</AdditionalOptions>
    </FxCompile>
    <FxCompile Include="Rays.hlsl">
      <ShaderType>Library</ShaderType><ShaderModel>6.3</ShaderModel><EntryPointName />
      <ExcludedFromBuild {DEBUG}>true</ExcludedFromBuild>
    </FxCompile>
    <FxCompile Include="Old.fx"><ShaderType>Effect</ShaderType></FxCompile>
  </ItemGroup>
</Project>
"""
SHEET = """<Project><ItemDefinitionGroup><FxCompile>
  <ShaderModel>6.1</ShaderModel><PreprocessorDefinitions>BASE</PreprocessorDefinitions>
  <AdditionalIncludeDirectories>$(MSBuildThisFileDirectory)..\\inc;%(AdditionalIncludeDirectories)</AdditionalIncludeDirectories>
</FxCompile></ItemDefinitionGroup></Project>"""


@pytest.fixture
def project(tree):
    sky = '#include "h.hlsli"\n#ifndef N\n#define N 0\n#endif\nfloat2x2 m;\n' + PIXEL % "m[0][1] * N + BASE"
    files = {"fx/Sky.hlsl": sky, "Rays.hlsl": "export int f() { return N; }", "inc/h.hlsli": ""}
    return tree.write({"game.vcxproj": PROJECT, "sheets/common.props": SHEET, **files})


def test_each_configuration_becomes_a_variant(project):
    done = project.cli("import", "game.vcxproj")
    assert ["$(Unknown)" in done.stderr, "Old.fx is left out" in done.stderr, len(done.stderr.splitlines())] == [
        True,
        True,
        2,
    ]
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


def test_a_project_as_visual_studio_saves_it(project):
    expected = project.cli("import", "game.vcxproj").stdout
    for encoding in ("utf-8-sig", "utf-16"):
        text = PROJECT.replace("utf-8", encoding.removesuffix("-sig")).replace("\n", "\r\n")
        assert project.write({"game.vcxproj": text.encode(encoding)}).cli("import", "game.vcxproj").stdout == expected


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("</ItemGroup>\n</Project>", "</Project>", "game.vcxproj:24: error: mismatched tag"),
        ("<Project ", '<!DOCTYPE p [<!ENTITY a "b">]><Project ', "game.vcxproj:2: error: a project has no DOCTYPE"),
        ("<Level>4</Level>", "<L>xx</L>" + "<L>$(L)$(L)</L>" * 40, "passes the limit"),
        ("FxCompile", "ClCompile", "no FxCompile item"),
    ],
)
def test_a_wrong_project(project, old, new, said):
    project.edit("game.vcxproj", old, new)
    assert said in project.cli("import", "game.vcxproj", status=2).stderr


def test_models_below_6_go_to_fxc(project):
    project.edit("sheets/common.props", "6.1", "4.0_level_9_3")
    imported = project.cli("import", "game.vcxproj").stdout
    assert "profile: ps_4_0_level_9_3" in imported and "target: dxbc" in imported
    assert "Sky.cso" in project.write({"shaderlink.yaml": imported}).cli("outputs", "--variant", "Debug").stdout
