"""A fitted model, free of PyTorch: scoring, recommending and the saved format."""
