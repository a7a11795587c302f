"""Choosing one pose from the samples, and saying how sure it is."""
