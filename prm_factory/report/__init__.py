"""One self-contained page to look at before training."""
