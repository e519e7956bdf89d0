"""Validated parameters. Unknown keys are refused."""
