"""One Prefect flow a file. `session.stage("NAME")` runs tasks/NAME.py if that stage is due."""
