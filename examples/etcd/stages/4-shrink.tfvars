members = ["a", "b", "c"]
flags   = { quota-backend-bytes = 4000000000 }
