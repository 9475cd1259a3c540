"""A process that keeps a service warm for the launcher and the stand-in, and the means to reach it."""
