"""Works on DXIL containers: runs passes on them and guards the result, links them, and describes them."""
