"""ADPR as a matcher: the adapter to adpr_model."""
