"""DXC and Slang: where they are, what their arguments mean, and how to call them."""
