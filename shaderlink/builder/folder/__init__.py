"""One output folder: what builds have written there, and every change that a build makes to it."""
