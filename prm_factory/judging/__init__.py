"""Has language models judge what no verifier can decide."""
