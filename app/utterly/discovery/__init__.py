"""Finds the reasons for contact in records that have no labels."""
