"""DXC, FXC, Slang, SPIRV-Cross and glslang: where each is, what its arguments mean, and how to call it."""
