"""The Compare page, one file a part."""
