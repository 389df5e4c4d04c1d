"""Reviews in, vectors out: the encoders and their cache."""
