"""Describes SPIR-V in the words that the reflection of DXIL has."""
