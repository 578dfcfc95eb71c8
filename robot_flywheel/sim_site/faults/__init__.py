"""What is wrong at the site: a module for each cell."""
