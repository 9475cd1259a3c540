"""Reads HLSL just far enough to tell which edits cannot change a compile, and which code a compile can do without."""
