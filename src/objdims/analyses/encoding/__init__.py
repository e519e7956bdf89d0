"""Predicting each voxel, neuron or sensor from a network."""
