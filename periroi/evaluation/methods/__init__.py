"""All that `evaluate` can test: runs, and anybody's embeddings, networks and scores."""
