"""What a sweep reports: its trials, its finalists and the verdict on them."""
