"""One fit, or everyone's lists, spread over the workers of a Ray cluster. `cluster.Cluster` is the way in."""
