version: 1
shaders:
  order: {source: order.hlsl, profile: ps_6_0, permutations: {ORDER: [row_major, column_major]}}
  rooted: {source: rooted.hlsl, profile: ps_6_0, args: [-rootsig-define, ROOT]}
  table: {source: table.hlsl, profile: ps_6_0, target: spirv, args: [-Od], permutations: {N: [1, 2]}}
  undefined: {source: undefined.hlsl, profile: ps_6_0, args: [-WX]}
  private: {source: plain.hlsl, profile: ps_6_0, args: [-setprivate, private.bin]}
  embedded: {source: plain.hlsl, profile: ps_6_0, target: spirv, args: [-fspv-debug=vulkan-with-source]}
