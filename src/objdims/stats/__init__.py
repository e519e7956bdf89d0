"""Maths on bare arrays with named shapes."""
