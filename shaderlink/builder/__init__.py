"""Keeps one output folder current. No package below this one knows that folder."""
