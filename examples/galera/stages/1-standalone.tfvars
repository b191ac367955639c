nodes      = { n1 = "a" }
standalone = true
