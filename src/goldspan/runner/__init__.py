"""Calling a pipeline on many inputs: bounded, timed, paced, and each call a trace."""
