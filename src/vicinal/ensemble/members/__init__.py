"""The models that the ensemble averages: a module per family, all implementing `Member`."""
