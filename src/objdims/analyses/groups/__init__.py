"""Whether a network knows more about objects than their category."""
