"""One of each part that mlrl can be extended with. pyproject.toml gives them their names."""
