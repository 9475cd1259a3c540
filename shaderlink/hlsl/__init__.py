"""Reads HLSL text just far enough to tell which edits cannot change a compile. What it makes is never compiled."""
