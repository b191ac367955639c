members = ["a", "b", "c"]
