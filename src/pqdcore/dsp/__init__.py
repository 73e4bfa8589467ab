"""Following a sampled wave: its recent samples, its cycles, and windows on a common grid."""
