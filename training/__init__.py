"""Training, calibration and export. The only package that imports torch."""
