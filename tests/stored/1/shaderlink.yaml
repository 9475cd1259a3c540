version: 1
pack: all.pack
shaders:
  a: {source: a.hlsl, profile: ps_6_0}
