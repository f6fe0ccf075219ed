"""A process-reward and verifiable-reward data factory."""
