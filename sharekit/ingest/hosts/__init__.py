"""IP and MAC addresses in bulk: their classes, and tables that number them."""
