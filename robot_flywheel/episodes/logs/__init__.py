"""Recordings that are columns over time: tables and ROS 2 bags."""
