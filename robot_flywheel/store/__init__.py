"""Where a project's bytes live: a local folder or an S3 bucket."""
