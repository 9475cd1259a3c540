"""Runs requests in worker processes or on a cluster, and finds the compilers for them. It stores no result."""
