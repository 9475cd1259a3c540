"""glslang, which checks GLSL and ESSL."""
