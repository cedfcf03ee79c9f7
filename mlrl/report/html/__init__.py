"""The HTML pages and saved figures, with their charts and templates."""
