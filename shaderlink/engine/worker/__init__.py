"""What runs inside a worker process: everything that calls a compiler or a pass, and so everything that can crash."""
