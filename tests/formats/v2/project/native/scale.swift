let cap = 3
func scale(x: Int) -> Int { return x*cap }
