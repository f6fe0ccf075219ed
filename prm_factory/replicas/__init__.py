"""Where tasks are worked on: an engine with a verifier beside it, in this process or in a Ray actor."""
