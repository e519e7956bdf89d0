"""Stability across exemplars, after Lee 2021."""
