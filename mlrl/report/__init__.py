"""Statistics over seeds, and the pages and pictures that show them."""
