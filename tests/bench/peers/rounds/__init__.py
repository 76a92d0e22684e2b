"""Runs tanist-measure for each work and system in turn, and reports the medians."""
