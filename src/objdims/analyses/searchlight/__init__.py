"""Similarity to the sphere of voxels around each voxel."""
