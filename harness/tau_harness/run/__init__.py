"""A run from start to finish: plan it, schedule its episodes, play them here or on Ray, and save them."""
