"""What a doctor gets now: feeds, experts and routes. Nothing here knows of HTTP."""
