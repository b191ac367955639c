members = ["a", "b", "c", "d", "e"]
