"""The frozen state of a calibration, and prediction from arrays."""
