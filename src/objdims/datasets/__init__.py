"""Published data sets, handed over as ordinary inputs."""
