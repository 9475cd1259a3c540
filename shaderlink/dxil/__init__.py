"""The binary formats around DXIL: the container, its digest, its runtime data and the PDB."""
