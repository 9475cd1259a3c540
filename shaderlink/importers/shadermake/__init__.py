"""Reads ShaderMake's command line and config, for `shaderlink import` and for `shaderlink-shadermake`."""
