version: 1
pipeline: [internalize, remove-dead, strip-export]

shaders:
  loss: {source: ../examples/shaders/loss.slang, profile: lib_6_6}
  fit: {source: ../examples/shaders/fit.hlsl, profile: lib_6_6}

links:
  fit_roughness: {inputs: [loss, fit], profile: cs_6_6}
