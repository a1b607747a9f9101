"""Scoring a model on labelled images, and comparing two."""
