"""SPIRV-Cross, which reads SPIR-V."""
