"""How is a chart stored and drawn?"""
