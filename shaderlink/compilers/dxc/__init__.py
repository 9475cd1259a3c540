"""DXC, the DirectX Shader Compiler."""
