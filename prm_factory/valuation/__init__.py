"""From a solution and rollout counts to labelled steps. Nothing here does I/O."""
