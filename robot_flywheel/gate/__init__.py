"""What has a cycle's candidate shown so far?"""
