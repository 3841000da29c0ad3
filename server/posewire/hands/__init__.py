"""Finding hands and fitting the hand model to them."""
