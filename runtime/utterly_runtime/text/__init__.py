"""Text and numbers as people write them. Nothing here knows of calls or tickets."""
