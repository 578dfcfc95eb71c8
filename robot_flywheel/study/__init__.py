"""Which way of working needs the least human time?"""
