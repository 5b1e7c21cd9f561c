"""An orchard's terrain and crowns."""
