"""Resampling, and windows on a common grid."""
