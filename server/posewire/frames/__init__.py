"""The Frame type, image decoding and depth-to-colour registration."""
