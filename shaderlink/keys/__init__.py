"""The keys of every result, what is stored under them, and why they missed. It starts no process."""
