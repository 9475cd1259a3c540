"""The cache key of every result, what is stored under each, and why a key missed. This package starts no process."""
