"""Which tests judge a policy, and what are their rules?"""
