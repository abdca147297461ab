"""What runs: commands, settings, local servers, the refresh and its schedule."""
