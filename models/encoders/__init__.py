"""Image encoders: one that is trained on keypoints, and pretrained ones."""
