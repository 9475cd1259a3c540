"""Stand-ins for the programs that an existing build calls. Each runs once for one command, so start-up counts."""
