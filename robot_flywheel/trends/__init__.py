"""Is the gap closing from cycle to cycle, and if not, why?"""
