# No registry has this tag.
release = "missing"
