"""The tuned path as one torch call after another, for whatever the kernels do not serve."""
