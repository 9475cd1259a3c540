version: 1
shaders:
  library: {source: library.hlsl, profile: lib_6_x, pipeline: [internalize]}
  debug: {source: marked.hlsl, profile: ps_6_0, args: [-Zi, -Qembed_debug]}
  wide: {source: wide.hlsl, profile: ps_6_0}
  vulkan: {source: plain.hlsl, profile: ps_6_0, target: spirv}
  once_unknown: {source: plain.hlsl, profile: ps_6_0, args: [-fdiagnostics-show-option]}
  rooted: {source: plain.hlsl, profile: ps_6_0, args: [-rootsig-define, ROOT]}
