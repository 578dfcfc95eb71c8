"""Where does a project stand, and who may change that?"""
