"""A model file in use: the reviews posted since it was saved, and updating it in place."""
