version: 1
include_dirs: [../examples/shaders/include]
args: [-WX]
pack: shaders.pack
structs: shader_types.h

pipelines:
  library:
    - internalize
    - remove-dead
    - ../examples/passes/forbid_imports.py: {allow: ["Shade*"]}
    - strip-export
  shading-api:
    - internalize: {exports: ["Shade*"]}
    - remove-dead
    - expect-exports: [ShadeMatte, ShadeGlossy]
    - strip-export
  shipping-rays:
    - internalize: {entries: [RayGeneration, ClosestHit, Miss]}
    - remove-dead
    - strip-export

shaders:
  mesh_vs: {source: ../examples/shaders/mesh.hlsl, profile: vs_6_6, entry: Vertex}
  mesh_ps:
    source: ../examples/shaders/mesh.hlsl
    profile: ps_6_6
    entry: Pixel
    permutations: {ALPHA_TEST: [null, 1]}
    budget: {instructions: 2000}
  sky:
    source: ../examples/shaders/sky.hlsl
    profile: ps_6_6
    permutations: {FOG: [null, 1], QUALITY: [LOW, HIGH]}
    exclude: [{FOG: 1, QUALITY: LOW}]
  tonemap:
    source: ../examples/shaders/tonemap.hlsl
    profile: cs_6_6
    outputs: [binary, reflection]
    variants: &desktop [default, release, debug, vulkan, d3d11, metal, opengl]  # These two ask too much of ESSL.
  terrain: {source: ../examples/shaders/terrain.hlsl, profile: hs_6_6, variants: *desktop}
  reflections:
    source: ../examples/shaders/reflections.hlsl
    profile: lib_6_6
    pipeline: shipping-rays
    variants: &dxil [default, release, debug]  # Only DXIL has libraries.
  brdf: {source: ../examples/shaders/brdf.hlsl, profile: lib_6_x, pipeline: shading-api, variants: *dxil}
  kernel: {source: ../examples/shaders/kernel.hlsl, profile: lib_6_x, pipeline: library, variants: *dxil}

links:
  shade: {inputs: [brdf, kernel], profile: cs_6_6, entry: main}

programs:
  mesh: [mesh_vs, mesh_ps]

variants:
  release: {args: [-O3]}
  debug: {args: [-Od, -Zi], outputs: [binary, pdb]}
  vulkan: {target: spirv}
  d3d11: {target: dxbc, shader_model: 5_0, budget: {instructions: null}}
  metal: {target: msl}
  opengl: {target: glsl}
  gles: {target: essl, essl: {version: 300}}
