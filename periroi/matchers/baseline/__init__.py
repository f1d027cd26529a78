"""HOG, LBP and SIFT, fused at score level (Padole and Proença 2012, sections 4 and 5.1)."""
