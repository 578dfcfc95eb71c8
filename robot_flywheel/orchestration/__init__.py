"""How does a flow run under Prefect?"""
