"""Writers for the files that engines consume. Each is a pure function of its input."""
