"""What several analyses have in common."""
