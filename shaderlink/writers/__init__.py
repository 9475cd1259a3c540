"""Turns compiled shaders into the bytes of files."""
