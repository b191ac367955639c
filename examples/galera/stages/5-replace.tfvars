nodes    = { n1 = "a", n2 = "e", n3 = "c", n4 = "d" }
settings = { max_connections = 300 }
