"""Checks that the stages of a program fit each other."""
