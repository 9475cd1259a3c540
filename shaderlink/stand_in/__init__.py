"""The C source of a library that stands in for DXC's, and the means to build it."""
