"""What a member does, checked and logged in one way whoever asks for it."""
