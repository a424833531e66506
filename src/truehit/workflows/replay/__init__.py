"""What truehit would have saved on recorded traffic, worked out with no key and no provider."""
