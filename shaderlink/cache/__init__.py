"""Stores bytes by key, on this machine and in a shared cache. A fault in a store costs time, but fails no build."""
