"""Fine-grained feedback on agent trajectories, read from an LLM's logprobs."""
