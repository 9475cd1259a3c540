"""Writes the layouts of buffers as a C++ header."""
