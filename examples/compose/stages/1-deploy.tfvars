release = "1"
