"""Success rates, trials and the test that decides a promotion."""
