"""What users stored with the released version opens whole."""
