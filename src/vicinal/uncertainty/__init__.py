"""Outlier detection, flag codes, conformal prediction intervals and drift tests."""
