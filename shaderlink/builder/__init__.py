"""Keeps one output folder current. The packages that this one imports know nothing of that folder."""
