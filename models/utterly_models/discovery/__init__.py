"""Finds topics in records with no labels, from a teacher's embeddings."""
