"""Training a judge. `groups` and `examples` need no torch; the rest needs the [train] extra."""
