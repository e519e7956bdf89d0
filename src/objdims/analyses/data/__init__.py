"""The images and ratings themselves."""
