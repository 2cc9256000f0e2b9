"""What runs inside Triton Server, and the layout of the repository that it runs from.

Exported repositories import `calls`, `live`, `tickets`, `gate` and `network` by name: keep those.
"""
