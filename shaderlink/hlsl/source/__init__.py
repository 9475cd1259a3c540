"""HLSL as people write it, before preprocessing, and the messages that point into it."""
