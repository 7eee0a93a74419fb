"""The whole ecosystem at one moment, as a page or a diagram."""
