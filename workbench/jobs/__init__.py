"""Commands that run detached from the page, one at a time."""
