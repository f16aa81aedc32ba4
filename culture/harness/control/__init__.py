"""What people and the model can have the daemon do, and who may."""
