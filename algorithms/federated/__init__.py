"""The tools that train one classifier across sites."""
