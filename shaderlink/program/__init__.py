"""What the `dxc` program does with its command line. The server does it for the launcher, if there is a server."""
