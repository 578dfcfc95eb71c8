"""Which frames train a policy, and how much does each weigh?"""
