"""The files that come with requests, and those that the model sends."""
