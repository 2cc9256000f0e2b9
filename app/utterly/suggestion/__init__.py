"""Picks records for a person to label, in files that training then reads."""
