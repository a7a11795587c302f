"""LOOPS, as Singh (2009) applies it to people: boosted landmark detectors under a Gaussian shape model."""
