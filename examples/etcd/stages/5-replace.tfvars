members = ["a", "b", "f"]
flags   = { quota-backend-bytes = 4000000000 }
lost    = ["c"]
