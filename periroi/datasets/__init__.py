"""Reads a source of photos: one reader for each layout, and users' tables of labels and landmarks."""
