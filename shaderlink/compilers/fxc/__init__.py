"""FXC, the compiler of shader models 4 and 5, which is the library d3dcompiler_47.dll."""
