members = ["a", "b", "c", "d", "e"]
flags   = { quota-backend-bytes = 3000000000 }
