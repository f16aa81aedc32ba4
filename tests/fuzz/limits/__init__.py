"""The limits that the docs state, each tried at a quarter, in full, and far above."""
