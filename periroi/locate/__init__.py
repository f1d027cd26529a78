"""Finds faces and eyes: the MTCNN cascade and the eye locator."""
