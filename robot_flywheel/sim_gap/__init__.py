"""What does the simulator get wrong about the site, and what does that cost?"""
