"""Users' files to one checked, joined study."""
