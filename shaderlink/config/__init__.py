"""Turns files into a Plan: YAML, then typed entries, then one Job for each permutation."""
