"""A plant in 3D from its silhouettes on a turntable."""
