"""Worker processes, their pipe and their loop, and the cluster. It stores no result."""
