"""The HTML pages of a comparison and of a sweep, with their charts and templates."""
