"""The interface that every method meets, and the methods that periroi ships."""
