"""Masks card, account and phone numbers and e-mail addresses in results, after labelling."""
