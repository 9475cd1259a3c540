"""Bytes by key, on this machine and shared. A fault in a store costs time, never a build."""
