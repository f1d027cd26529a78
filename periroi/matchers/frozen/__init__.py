"""A pretrained backbone that is never trained further, with its features whitened on train."""
