"""How is a spreadsheet read and written, whoever saved it?"""
