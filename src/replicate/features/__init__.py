"""From pixels to network activations."""
