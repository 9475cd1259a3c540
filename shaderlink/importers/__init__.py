"""Turns the projects of other build tools into configs."""
