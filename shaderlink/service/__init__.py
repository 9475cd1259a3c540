"""Turns a job into its bytes, with no config and no output folder."""
