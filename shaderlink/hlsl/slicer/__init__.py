"""Takes preprocessed HLSL apart into what an entry point reaches and what it does not."""
