"""This folder is put on the PYTHONPATH of a task's commands, so it must hold nothing else."""
