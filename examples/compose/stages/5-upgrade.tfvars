release = "3"
