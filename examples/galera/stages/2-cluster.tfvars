nodes = { n1 = "a", n2 = "b", n3 = "c" }
