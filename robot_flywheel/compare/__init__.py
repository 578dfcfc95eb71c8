"""Which of two policies is better, going by a sheet of results?"""
