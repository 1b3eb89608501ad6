"""What is known of models: the panel, the catalogue, vendors and prices."""
