release = "2"
