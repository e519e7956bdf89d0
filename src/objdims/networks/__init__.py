"""Loading, extraction and fine-tuning: the only package that imports torch."""
