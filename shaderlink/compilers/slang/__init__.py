"""The Slang compiler."""
