"""Runs a server, or tells the stand-in where one is. Being a script, it imports the shaderlink that it lies in."""

import os
import sys

if __name__ == "__main__":
    if (home := os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))) not in sys.path:
        sys.path.insert(0, home)
    if sys.argv[1] == "serve":
        from shaderlink.server.lifetime import serve

        serve(sys.argv[2])
    else:
        from shaderlink.server.client import print_address

        print_address()
