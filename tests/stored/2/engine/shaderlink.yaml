shaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2, 3]}}}
