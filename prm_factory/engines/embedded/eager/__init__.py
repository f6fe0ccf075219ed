"""The tuned path as one torch call after another: for a CPU, and for a GPU where Triton cannot run."""
