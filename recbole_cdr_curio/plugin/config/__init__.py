"""From layers of settings to a checked Config, and from that to typed settings."""
