"""Describes SPIR-V with the same fields and names as the reflection of DXIL."""
