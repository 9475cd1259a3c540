"""Builds a git revision and the working tree through the cache, and tells how their shaders differ."""
