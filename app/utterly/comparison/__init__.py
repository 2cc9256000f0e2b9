"""How two models differ on the same records."""
